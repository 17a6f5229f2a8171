import * as Schema from "effect/Schema";
import { Setting } from "../../sdk/index.js";

export const MattermostConfig = Schema.Struct({
  /** The server's address, with or without `/api/v4`. */
  apiUrl: Setting.Url,
  token: Setting.Secret,
  replyInThread: Setting.withDefault(Setting.Flag, true),
  /** The address at which the server reaches `/hooks/<account>`. With it, buttons and selects are native. */
  webhookUrl: Schema.optional(Setting.Url),
  /** The token of each slash command that was set up to call that address. */
  commandTokens: Schema.optional(Setting.List(Setting.Secret)),
});
export type MattermostConfig = typeof MattermostConfig.Type;
