// A recipient who could not decrypt a message asks for it again, perhaps days later. Baileys then needs its content.
import type { proto } from "baileys";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { ChannelMessage, KeyValues } from "../../../sdk/index.js";
import type { Baileys } from "./library.js";

/** Neither method fails: a sent message must not count as failed because its copy could not be stored. */
export interface SentMessages {
  readonly keep: (id: string, message: proto.IMessage, copyOf?: ChannelMessage) => Effect.Effect<void>;
  readonly find: (id: string) => Effect.Effect<proto.IMessage | undefined>;
}

const KEEP_MS = 14 * 24 * 60 * 60_000;

const Bytes = Schema.Uint8ArrayFromBase64;
/** Version 0.1.0 stored bare bytes, which is how an erasure knows the copies that have no recorded owner. */
const Stored = Schema.Union(Schema.Struct({ bytes: Bytes }), Bytes);

export const makeSentMessages = ({ proto: { Message } }: Baileys, state: KeyValues): SentMessages => ({
  keep: (id, message, copyOf) =>
    Effect.ignore(
      state.set(
        `sent:${id}`,
        { bytes: Buffer.from(Message.encode(message).finish()).toString("base64") },
        KEEP_MS,
        copyOf,
      ),
    ),
  find: (id) =>
    Effect.match(state.get(`sent:${id}`, Stored), {
      onSuccess: (stored) => stored && Message.decode("bytes" in stored ? stored.bytes : stored),
      onFailure: () => undefined,
    }),
});
