import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import { AccountState } from "../AccountStatus.js";
import { Choice, List, Secret, Text } from "./Setting.js";

const { optional } = Schema;

export const MESSAGE_CALLBACKS = [
  "message.sent",
  "message.failed",
  "message.partial_failed",
  "message.held",
  "message.cancelled",
  "message.suppressed",
] as const;

/** Not `Url`, which drops a trailing slash that the receiver may need. */
const ReceiverUrl = Text.pipe(
  Schema.filter((url) => /^https?:\/\//i.test(url) && URL.canParse(url), {
    message: () => "expected an address that starts with https:// or http://",
  }),
);

const SigningSecret = Secret.pipe(
  Schema.filter((secret) => /^(whsec_)?[A-Za-z0-9+/]{8,}={0,2}$/.test(Redacted.value(secret)), {
    message: () => "expected whsec_ and base64. To make one: echo whsec_$(openssl rand -base64 32)",
  }),
);

export const CallbackSettings = Schema.Struct({
  url: ReceiverUrl,
  secret: SigningSecret,
  /** Left out, it gets every type. */
  events: optional(
    List(
      Choice("message", "account", ...MESSAGE_CALLBACKS, ...AccountState.literals.map((state) => `account.${state}`)),
    ),
  ),
  /** Left out, it hears of every account. */
  accounts: optional(List(Text)),
});
export type CallbackSettings = typeof CallbackSettings.Type;
