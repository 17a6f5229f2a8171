import { createPrivateKey, createPublicKey, sign } from "node:crypto";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import { decodeWebhookBody, type MessageReceiveAdapter, parseJson, verifyEd25519 } from "../../sdk/index.js";
import { DISPATCH, Payload, toEvent } from "./inbound.js";

const ACKNOWLEDGE = 12;
/** What precedes a 32-byte seed in an Ed25519 private key, as PKCS #8. */
const KEY_PREFIX = Buffer.from("302e020100300506032b657004220420", "hex");

/**
 * Anyone can ask for this signature, and the same key signs events. So only text that is not a JSON object is signed.
 */
const isChallenge = Schema.is(
  Schema.Struct({
    op: Schema.Literal(13),
    d: Schema.Struct({
      plain_token: Schema.String.pipe(Schema.pattern(/^[\w-]{1,64}$/)),
      event_ts: Schema.String.pipe(Schema.pattern(/^\d{1,13}$/)),
    }),
  }),
);

export const makeWebhook = (secret: Redacted.Redacted<string>): MessageReceiveAdapter["webhook"] => {
  const seed = Buffer.alloc(32, Redacted.value(secret));
  const privateKey = createPrivateKey({ key: Buffer.concat([KEY_PREFIX, seed]), format: "der", type: "pkcs8" });
  const publicKey = createPublicKey(privateKey).export({ format: "der", type: "spki" }).subarray(-32);
  return Effect.fnUntraced(function* (request, receiver) {
    const { headers, body } = request;
    const challenge = parseJson(body);
    if (isChallenge(challenge)) {
      const { plain_token, event_ts } = challenge.d;
      const signature = sign(null, Buffer.from(event_ts + plain_token), privateKey).toString("hex");
      return { body: { plain_token, signature } };
    }
    const signed = [headers["x-signature-timestamp"] ?? "", body];
    yield* verifyEd25519({ signature: headers["x-signature-ed25519"], publicKey, signed });
    const payload = yield* decodeWebhookBody(request, Payload);
    if (payload.op === DISPATCH) yield* receiver.accept([toEvent(payload, yield* Clock.currentTimeMillis, secret)]);
    return { body: { op: ACKNOWLEDGE } };
  });
};
