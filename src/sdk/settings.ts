// Checks that several channels' configs share.
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import * as Setting from "../domain/settings/Setting.js";

export const textMatching = (pattern: RegExp, expected: string): typeof Setting.Text =>
  Setting.Text.pipe(Schema.filter((text) => pattern.test(text), { message: () => `expected ${expected}` }));

export const secretMatching = (pattern: RegExp, expected: string): typeof Setting.Secret =>
  Setting.Secret.pipe(
    Schema.filter((secret) => pattern.test(Redacted.value(secret)), { message: () => `expected ${expected}` }),
  );

/** A filter for a config whose `mode: webhook` needs a `webhookSecret`. */
export const webhookNeeds =
  (secret: string) =>
  ({ mode, webhookSecret }: { readonly mode: string; readonly webhookSecret?: unknown }): Schema.FilterOutput =>
    mode !== "webhook" ||
    webhookSecret !== undefined || { path: ["webhookSecret"], message: `expected ${secret}, since mode is webhook` };
