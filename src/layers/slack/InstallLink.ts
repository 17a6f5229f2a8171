// An installation's OAuth state. It is signed and not stored, so a visit to an install page writes nothing.
import { randomBytes } from "node:crypto";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { canUseAccount } from "../../domain/access/Principal.js";
import { InvalidRequest, InvalidState } from "../../domain/admin/Errors.js";
import { NotFound } from "../../domain/intent/SendRequest.js";
import { ACCOUNT_NAME, ACCOUNT_NAME_EXPECTED } from "../../domain/settings/AccountName.js";
import { hmacSha256, secretsMatch } from "../../sdk/webhook.js";
import { noSuchAccount } from "../../services/account/Accounts.js";
import { Caller } from "../../services/runtime/Caller.js";
import { ConfigService } from "../config/ConfigService.js";
import type { SlackApp } from "./Workspaces.js";

const InstallState = Schema.Struct({
  nonce: Schema.String,
  expiresAt: Schema.Number,
  /** For a link from the API: the account that the workspace becomes, and the id of the caller who asked for it. */
  link: Schema.optional(Schema.Struct({ account: Schema.String, by: Schema.String })),
});
export type InstallState = typeof InstallState.Type;

const Encoded = Schema.compose(Schema.StringFromBase64Url, Schema.parseJson(InstallState));
const STATE_LASTS_MS = 60 * 60_000;

const signatureOf = ({ name, clientSecret }: SlackApp, text: string): string =>
  hmacSha256(clientSecret, [`waybill install ${name} ${text}`], "hex");

export const newState = (link?: InstallState["link"]): Effect.Effect<InstallState> =>
  Effect.map(Clock.currentTimeMillis, (now) => ({
    nonce: randomBytes(16).toString("base64url"),
    expiresAt: now + STATE_LASTS_MS,
    link,
  }));

export const signState = (app: SlackApp, state: InstallState): string => {
  const text = Schema.encodeSync(Encoded)(state);
  return `${text}.${signatureOf(app, text)}`;
};

/** Undefined if it is forged or has expired. */
export const readState = (app: SlackApp, signed: string): Effect.Effect<InstallState | undefined> =>
  Effect.map(Clock.currentTimeMillis, (now) => {
    const [text = "", signature] = signed.split(".");
    if (!secretsMatch(signature, signatureOf(app, text))) return undefined;
    return Option.getOrUndefined(Option.filter(Schema.decodeOption(Encoded)(text), ({ expiresAt }) => now < expiresAt));
  });

export const findApp = Effect.fnUntraced(function* (name: string): Effect.fn.Return<SlackApp, NotFound, ConfigService> {
  const apps = (yield* ConfigService).config().slackApps;
  const app = Object.hasOwn(apps, name) ? apps[name] : undefined;
  return app ? { ...app, name } : yield* new NotFound({ message: `There is no Slack app "${name.slice(0, 100)}"` });
});

export const createInstallLink = Effect.fnUntraced(function* (
  name: string,
  account: string,
): Effect.fn.Return<{ url: string; expiresAt: number }, NotFound | InvalidRequest | InvalidState, ConfigService> {
  const caller = yield* Caller;
  if (!canUseAccount(caller, account)) return yield* noSuchAccount(account, caller.accounts ?? []);
  if (!ACCOUNT_NAME.test(account)) return yield* new InvalidRequest({ message: `"account" ${ACCOUNT_NAME_EXPECTED}` });
  if (Object.hasOwn((yield* ConfigService).config().accounts, account))
    return yield* new InvalidState({ message: `Account ${account} is in the config file. Choose another name` });
  const app = yield* findApp(name);
  const state = yield* newState({ account, by: caller.id });
  return { url: `${app.publicUrl}/slack/${name}/install?link=${signState(app, state)}`, expiresAt: state.expiresAt };
});
