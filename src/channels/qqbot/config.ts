import * as Schema from "effect/Schema";
import { Setting } from "../../sdk/index.js";

export const QqConfig = Schema.Struct({
  appId: Setting.Id,
  appSecret: Setting.Secret,
  apiUrl: Setting.withDefault(Setting.Url, "https://api.bot.qq.com"),
  tokenUrl: Setting.withDefault(Setting.Url, "https://api.bot.qq.com/app/getAppAccessToken"),
  mode: Setting.withDefault(Setting.Choice("socket", "webhook"), "socket"),
  /** Which guild messages the socket asks for. QQ closes a socket that asks for more than the bot is allowed. */
  guilds: Setting.withDefault(Setting.Choice("off", "channels", "all"), "off"),
  /** Buttons and streams need it. */
  markdown: Setting.withDefault(Setting.Flag, false),
});
export type QqConfig = typeof QqConfig.Type;
