import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import { Flag, Id, List, Secret, Text, Url, withDefault } from "../../domain/settings/Setting.js";
import type { AccountKeys } from "../../services/account/StoredAccounts.js";

/** A Slack app that many workspaces install. Each installation becomes an account. */
export const SlackAppConfig = Schema.Struct({
  clientId: Id,
  clientSecret: Secret,
  signingSecret: Secret,
  /** The gateway as browsers and Slack reach it, with `http.basePath`. */
  publicUrl: Url,
  /** Anyone may install it. Otherwise an installation needs a link from the API. */
  public: withDefault(Flag, false),
  /** Left out, it asks for all that the channel can use. */
  scopes: Schema.optional(List(Text)),
  /** Where the browser goes after an installation, with `?account=`. */
  successUrl: Schema.optional(Url),
  /** Keys for every workspace's account, such as `dm` and `agent`. */
  account: withDefault(Schema.Record({ key: Schema.String, value: Schema.Unknown }), {}),
  apiUrl: withDefault(Url, "https://slack.com/api"),
  authorizeUrl: withDefault(Url, "https://slack.com/oauth/v2/authorize"),
});
export type SlackAppConfig = typeof SlackAppConfig.Type;

/** An installation stores only its own keys, so a new secret for the app reaches every workspace with one reload. */
export const withAppKeys = (app: SlackAppConfig, keys: AccountKeys): AccountKeys => ({
  ...app.account,
  ...keys,
  channel: "slack",
  apiUrl: app.apiUrl,
  clientId: app.clientId,
  clientSecret: Redacted.value(app.clientSecret),
  webhookSecret: Redacted.value(app.signingSecret),
});
