import { createDecipheriv, createHash } from "node:crypto";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  type ApiClient,
  type MessageReceiveAdapter,
  parseJson,
  secretsMatch,
  WebhookRefused,
  type WebhookRequest,
} from "../../sdk/index.js";
import { toEvent } from "./inbound.js";

const isSealed = Schema.is(Schema.Struct({ encrypt: Schema.String }));
/** The challenge is echoed to whoever sends it, so it may only look like an id. */
const isChallenge = Schema.is(
  Schema.Struct({
    type: Schema.Literal("url_verification"),
    challenge: Schema.String.pipe(Schema.pattern(/^[\w-]{1,64}$/)),
  }),
);

const decrypt = (body: Buffer, key: string): string | undefined => {
  const json = parseJson(body);
  if (!isSealed(json)) return undefined;
  const sealed = Buffer.from(json.encrypt, "base64");
  return Either.getOrUndefined(
    Either.try(() => {
      const decipher = createDecipheriv(
        "aes-256-cbc",
        createHash("sha256").update(key).digest(),
        sealed.subarray(0, 16),
      );
      return Buffer.concat([decipher.update(sealed.subarray(16)), decipher.final()]).toString();
    }),
  );
};

const isSigned = ({ headers, body }: WebhookRequest, key: string): boolean => {
  const prefix = `${headers["x-lark-request-timestamp"]}${headers["x-lark-request-nonce"]}${key}`;
  return secretsMatch(headers["x-lark-signature"], createHash("sha256").update(prefix).update(body).digest("hex"));
};

/** The timestamp's age is not checked, because Feishu redelivers for hours. A replay is a duplicate, and is dropped. */
export const makeWebhook =
  (call: ApiClient, secret: Redacted.Redacted<string>): MessageReceiveAdapter["webhook"] =>
  (request, receiver) =>
    Effect.gen(function* () {
      const key = Redacted.value(secret);
      const json = decrypt(request.body, key);
      // The challenge is encrypted and not signed. Every other unsigned request gets one answer, which reveals nothing.
      const opened = json && parseJson(json);
      if (isChallenge(opened)) return { body: { challenge: opened.challenge } };
      if (!isSigned(request, key)) {
        return yield* new WebhookRefused({ status: 401, message: "The signature is missing or wrong" });
      }
      yield* receiver.accept([yield* toEvent(call, json ?? request.body.toString(), receiver.identity)]);
      return { body: {} };
    });
