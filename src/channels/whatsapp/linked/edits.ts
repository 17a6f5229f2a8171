// WhatsApp's apps encrypt an edit a second time, with a secret that came with the original message. Baileys passes
// that on as it is.
import { createDecipheriv, hkdfSync } from "node:crypto";
import type { proto, WAMessage } from "baileys";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import { type KeyValues, setBounded, shortKey } from "../../../sdk/index.js";
import type { Baileys } from "./library.js";

/** A message can be edited for 15 minutes, and the edit may then wait at WhatsApp while the gateway is down. */
const KEPT_MS = 2 * 24 * 60 * 60_000;
const MAX_REMEMBERED = 1000;
const TAG_BYTES = 16;

/** Neither fails: without its secret, an edit is recorded as undecrypted. */
export interface Edits {
  /** Turns each encrypted edit into a plain one. Give it every message, in order. */
  readonly decrypt: (messages: ReadonlyArray<WAMessage>) => Effect.Effect<ReadonlyArray<WAMessage>>;
  /** Stores these messages' secrets, for edits that come after a restart. */
  readonly keepSecrets: (messages: ReadonlyArray<WAMessage>) => Effect.Effect<void>;
}

export const makeEdits = (baileys: Baileys, secretState: KeyValues): Edits => {
  const { Message } = baileys.proto;
  const recent = new Map<string, string>();

  /** The author's number and LID. The key is derived from whichever their app used. */
  const authorOf = ({ key }: WAMessage): ReadonlyArray<string> =>
    (key.participant ? [key.participant, key.participantAlt] : [key.remoteJid, key.remoteJidAlt]).flatMap((jid) =>
      jid ? baileys.jidNormalizedUser(jid) : [],
    );
  const nameOf = (raw: WAMessage, id = raw.key.id): string => `edit:${shortKey(`${authorOf(raw)[0]} ${id}`, 32)}`;
  const secretOf = ({ key, message }: WAMessage): string | undefined => {
    const context = message?.messageContextInfo ?? baileys.normalizeMessageContent(message)?.messageContextInfo;
    return !key.fromMe && context?.messageSecret?.length
      ? Buffer.from(context.messageSecret).toString("base64")
      : undefined;
  };

  const open = (
    { encIv, encPayload }: proto.Message.ISecretEncryptedMessage,
    secret: string,
    info: string,
  ): proto.IMessage => {
    const key = hkdfSync("sha256", Buffer.from(secret, "base64"), "", info, 32);
    const sealed = Buffer.from(encPayload ?? []);
    const decipher = createDecipheriv("aes-256-gcm", Buffer.from(key), Buffer.from(encIv ?? []), {
      authTagLength: TAG_BYTES,
    });
    decipher.setAuthTag(sealed.subarray(-TAG_BYTES));
    return Message.decode(Buffer.concat([decipher.update(sealed.subarray(0, -TAG_BYTES)), decipher.final()]));
  };

  const decryptOne = Effect.fnUntraced(function* (raw: WAMessage): Effect.fn.Return<WAMessage> {
    const own = secretOf(raw);
    if (own) setBounded(recent, nameOf(raw), own, MAX_REMEMBERED);
    const sealed = baileys.normalizeMessageContent(raw.message)?.secretEncryptedMessage;
    const key = sealed?.targetMessageKey;
    if (!key?.id || sealed?.secretEncType !== Message.SecretEncryptedMessage.SecretEncType.MESSAGE_EDIT) return raw;
    const name = nameOf(raw, key.id);
    const secret =
      recent.get(name) ?? (yield* Effect.orElseSucceed(secretState.get(name, Schema.String), () => undefined));
    if (secret === undefined) return raw;
    const jids = authorOf(raw);
    const [plain] = jids
      .flatMap((author) => jids.map((editor) => `${key.id}${author}${editor}Message Edit`))
      .flatMap((info) =>
        Either.getOrElse(
          Either.try(() => [open(sealed, secret, info)]),
          () => [],
        ),
      );
    if (plain === undefined) return raw;
    const editedMessage = plain.protocolMessage?.editedMessage ?? plain;
    return {
      ...raw,
      message: { protocolMessage: { type: Message.ProtocolMessage.Type.MESSAGE_EDIT, key, editedMessage } },
    };
  });

  return {
    decrypt: (messages) => Effect.forEach(messages, decryptOne),
    // Concurrent writes share one commit.
    keepSecrets: (messages) =>
      Effect.forEach(
        messages,
        (raw) => {
          const secret = secretOf(raw);
          return secret ? Effect.ignore(secretState.set(nameOf(raw), secret, KEPT_MS)) : Effect.void;
        },
        { concurrency: "unbounded", discard: true },
      ),
  };
};
