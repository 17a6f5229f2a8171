import * as Schema from "effect/Schema";
import { Setting } from "../../sdk/index.js";

export const MULTI_TENANT = "botframework.com";

export const TeamsConfig = Schema.Struct({
  appId: Setting.Text,
  appSecret: Setting.Secret,
  /** Microsoft's own tenant stands in for that of a multi-tenant bot. */
  tenantId: Setting.withDefault(Setting.Text, MULTI_TENANT),
  /** The SharePoint library for files that are sent to groups and channels. */
  driveId: Schema.optional(Setting.Text),
  graphUrl: Setting.withDefault(Setting.Url, "https://graph.microsoft.com/v1.0"),
  apiUrl: Setting.withDefault(Setting.Url, "https://smba.trafficmanager.net/teams"),
  loginUrl: Setting.withDefault(Setting.Url, "https://login.microsoftonline.com"),
  keysUrl: Setting.withDefault(Setting.Url, "https://login.botframework.com/v1/.well-known/keys"),
});
export type TeamsConfig = typeof TeamsConfig.Type;
