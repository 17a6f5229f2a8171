import * as Schema from "effect/Schema";
import { Setting } from "../../sdk/index.js";

/** A channel's login name as people write it, or undefined if it is none. */
export const loginName = (text: string): string | undefined => /^#?(\w{1,25})$/.exec(text)?.[1]?.toLowerCase();

const ChannelName = Setting.Id.pipe(
  Schema.filter((name) => loginName(name) !== undefined, {
    message: () => "expected a channel's name, such as twitchdev",
  }),
);

export const TwitchConfig = Schema.Struct({
  token: Setting.Secret,
  channels: Setting.List(ChannelName).pipe(
    Schema.filter((names) => names.length > 0, { message: () => "expected at least one channel" }),
  ),
  refreshToken: Schema.optional(Setting.Secret),
  clientId: Schema.optional(Setting.Text),
  clientSecret: Schema.optional(Setting.Secret),
  apiUrl: Setting.withDefault(Setting.Url, "https://api.twitch.tv/helix"),
  authUrl: Setting.withDefault(Setting.Url, "https://id.twitch.tv/oauth2"),
  socketUrl: Setting.withDefault(Setting.UrlOf("wss", "ws"), "wss://eventsub.wss.twitch.tv/ws"),
}).pipe(
  Schema.filter(({ refreshToken, clientId }) =>
    refreshToken && clientId === undefined
      ? { path: ["clientId"], message: "expected the application's client id, since there is a refreshToken" }
      : true,
  ),
);
export type TwitchConfig = typeof TwitchConfig.Type;

/** Whispers are read with either scope, and sent only with the first. */
export const WHISPER_SCOPES = ["user:manage:whispers", "user:read:whispers"] as const;

/** The user id in a `whisper:<id>` address. */
export const whisperedTo = (address: string): string | undefined => /^whisper:(\d{1,20})$/.exec(address)?.[1];
