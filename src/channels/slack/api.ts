import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  type ApiRequest,
  beforeSend,
  type DeliveryError,
  type Http,
  type MessageTarget,
  makeApiClient,
  makeServerClock,
  memoizeByKey,
  type ServerClock,
} from "../../sdk/index.js";
import type { SlackConfig } from "./config.js";
import { classify, refusalIn } from "./errors.js";
import type { BotToken } from "./oauth.js";
import { isUser } from "./target.js";

export type Params = Readonly<Record<string, unknown>>;

export interface WebApi {
  readonly call: <A, I>(
    method: string,
    params: Params,
    answer: Schema.Schema<A, I>,
    options?: Pick<ApiRequest, "accept" | "headers">,
  ) => Effect.Effect<A, DeliveryError>;
  readonly clock: ServerClock;
  /** The header with the bot's current token. */
  readonly authorization: Effect.Effect<Record<"authorization", string>, DeliveryError>;
  /** Checks the token, and gives the bot's user id. */
  readonly authTest: Effect.Effect<string, DeliveryError>;
  /** The bot's user id, as `authTest` last gave it. */
  readonly self: () => string | undefined;
  /** True until Slack has said otherwise. */
  readonly hasScope: (scope: string) => boolean;
  /** Only posting takes a person's id in place of a conversation's, so the conversation is opened first. */
  readonly channelOf: (target: MessageTarget) => Effect.Effect<string, DeliveryError>;
}

/** The answer of a method whose result is not needed. `ok` is false for a refusal that the caller accepts. */
export const Done = Schema.Struct({ ok: Schema.Boolean });

const Me = Schema.Struct({ user_id: Schema.String });
const Opened = Schema.Struct({ channel: Schema.Struct({ id: Schema.String }) });

export const bearer = (token: Redacted.Redacted<string>): Record<"authorization", string> => ({
  authorization: `Bearer ${Redacted.value(token)}`,
});

/** Every method takes a form, and only some take JSON. */
const asForm = (params: Params): Record<string, string> =>
  Object.fromEntries(
    Object.entries(params)
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]),
  );

export const makeWebApi = Effect.fnUntraced(function* (
  { apiUrl }: SlackConfig,
  token: BotToken,
): Effect.fn.Return<WebApi, never, Http> {
  let self: string | undefined;
  let granted: ReadonlyArray<string> | undefined;
  const refused = new Set<string>();
  const authorization = Effect.map(token.get, bearer);
  const clock = yield* makeServerClock;
  const client = yield* makeApiClient({
    label: "Slack",
    baseUrl: `${apiUrl}/`,
    headers: authorization,
    classify: (answer) => {
      clock.observe(answer);
      // The header lists the scopes of whichever token was used, so it is read only from the bot's own login.
      if (Schema.is(Me)(answer.json)) granted = answer.headers["x-oauth-scopes"]?.split(/\s*,\s*/);
      for (const scope of refusalIn(answer)?.needed?.split(",") ?? []) refused.add(scope);
      return classify(answer);
    },
  });
  const call: WebApi["call"] = (method, params, answer, options) =>
    client({ method: "POST", path: method, body: { form: asForm(params) }, ...options }, answer);
  const open = memoizeByKey((users) => Effect.mapError(call("conversations.open", { users }, Opened), beforeSend));
  return {
    call,
    clock,
    authorization,
    authTest: Effect.map(call("auth.test", {}, Me), ({ user_id }) => {
      self = user_id;
      return user_id;
    }),
    self: () => self,
    hasScope: (scope) => granted?.includes(scope) ?? !refused.has(scope),
    channelOf: ({ id }) => (isUser(id) ? Effect.map(open(id), ({ channel }) => channel.id) : Effect.succeed(id)),
  };
});
