// A recipient who could not decrypt a message asks for it again, perhaps days later. Baileys then needs its content.
import type { proto } from "baileys";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { KeyValues } from "../../../sdk/index.js";
import type { Baileys } from "./library.js";

/** Neither method fails: a sent message must not count as failed because its copy could not be stored. */
export interface SentMessages {
  readonly keep: (id: string, message: proto.IMessage) => Effect.Effect<void>;
  readonly find: (id: string) => Effect.Effect<proto.IMessage | undefined>;
}

const KEEP_MS = 14 * 24 * 60 * 60_000;

export const makeSentMessages = ({ proto: { Message } }: Baileys, state: KeyValues): SentMessages => ({
  keep: (id, message) =>
    Effect.ignore(state.set(`sent:${id}`, Buffer.from(Message.encode(message).finish()).toString("base64"), KEEP_MS)),
  find: (id) =>
    Effect.match(state.get(`sent:${id}`, Schema.Uint8ArrayFromBase64), {
      onSuccess: (bytes) => bytes && Message.decode(bytes),
      onFailure: () => undefined,
    }),
});
