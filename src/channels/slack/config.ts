import * as Schema from "effect/Schema";
import { Setting } from "../../sdk/index.js";

const Prompt = Schema.Union(Setting.Text, Schema.Struct({ title: Setting.Text, message: Setting.Text }));

const Assistant = Schema.Struct({
  /** Follows the app's name in a thread while an answer is being written. */
  status: Schema.optional(Setting.Text),
  prompts: Schema.optional(Schema.Array(Prompt).pipe(Schema.maxItems(4, { message: () => "has more than 4 prompts" }))),
  promptsTitle: Schema.optional(Setting.Text),
});

export const SlackConfig = Schema.Struct({
  token: Setting.Secret,
  apiUrl: Setting.withDefault(Setting.Url, "https://slack.com/api"),
  /** With it, events come by Socket Mode. */
  appToken: Schema.optional(Setting.Secret),
  /** The app's signing secret. With it, events come by the Events API. */
  webhookSecret: Schema.optional(Setting.Secret),
  replyInThread: Setting.withDefault(Setting.Flag, true),
  assistant: Schema.optional(Assistant),
  /** For an app that rotates its tokens. */
  refreshToken: Schema.optional(Setting.Secret),
  clientId: Schema.optional(Setting.Id),
  clientSecret: Schema.optional(Setting.Secret),
}).pipe(
  Schema.filter(({ refreshToken, clientId, clientSecret }) =>
    refreshToken && !(clientId && clientSecret)
      ? { path: [clientId ? "clientSecret" : "clientId"], message: "is required, since there is a refreshToken" }
      : true,
  ),
);
export type SlackConfig = typeof SlackConfig.Type;
