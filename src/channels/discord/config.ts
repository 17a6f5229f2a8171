import * as Schema from "effect/Schema";
import { Setting } from "../../sdk/index.js";

export const DiscordConfig = Schema.Struct({
  token: Setting.Secret,
  apiUrl: Setting.withDefault(Setting.Url, "https://discord.com/api/v10"),
  /** Answer a mention in a channel in a new thread under it. */
  replyInThread: Setting.withDefault(Setting.Flag, false),
});
export type DiscordConfig = typeof DiscordConfig.Type;
