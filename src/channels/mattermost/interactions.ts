// Presses and slash commands, which Mattermost posts to the account's webhook.
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  type DeliveryError,
  decodeWebhookBody,
  escapeMarkdown,
  type MessageReceiveAdapter,
  type MessageTarget,
  maybe,
  memoizeByKey,
  path,
  secretsMatch,
  shortKey,
  WebhookRefused,
} from "../../sdk/index.js";
import type { Server } from "./api.js";
import { pressSecret } from "./cards.js";
import type { MattermostConfig } from "./config.js";
import { kindOfChannel } from "./inbound.js";

const Text = maybe(Schema.String);
const common = { user_id: Schema.String, user_name: Text, channel_id: Schema.String, trigger_id: Schema.String };

const Request = Schema.Union(
  Schema.Struct({
    ...common,
    post_id: Schema.String,
    context: Schema.Struct({ secret: Text, token: Text, selected_option: Text, thread: Text }),
  }),
  Schema.Struct({ ...common, command: Schema.String, token: Text, text: Text, root_id: Text }),
);

export const makeWebhook = (
  server: Server,
  { token, commandTokens = [] }: MattermostConfig,
): MessageReceiveAdapter["webhook"] => {
  const kindOf = memoizeByKey(
    (id): Effect.Effect<MessageTarget["kind"], DeliveryError> =>
      Effect.map(
        server.call({ method: "GET", path: path`/channels/${id}` }, Schema.Struct({ type: Schema.String })),
        ({ type }) => kindOfChannel(type),
      ),
  );

  return Effect.fnUntraced(function* (request, receiver) {
    const body = yield* decodeWebhookBody(request, Request);
    const isPress = "context" in body;
    const genuine = isPress
      ? secretsMatch(body.context.secret, pressSecret(token, body.channel_id))
      : commandTokens.some((known) => secretsMatch(body.token, Redacted.value(known)));
    if (!genuine) return yield* new WebhookRefused({ status: 401, message: "The token is missing or wrong" });

    const key = shortKey(body.trigger_id, 32);
    const kind = yield* Effect.catchIf(
      kindOf(body.channel_id),
      ({ kind }) => kind === "permission" || kind === "not_found",
      () => Effect.succeed(undefined),
    );
    if (kind === undefined) {
      // Mattermost then tells the person that the command failed.
      yield* receiver.accept([{ kind: "ignored", key, reason: "it came from a channel that the bot is not in" }]);
      return { status: 403 };
    }
    const target = { kind, id: body.channel_id, threadId: (isPress ? body.context.thread : body.root_id) || undefined };
    const sender = { id: body.user_id, username: body.user_name };
    if (!isPress) {
      const text = `${body.command} ${body.text ?? ""}`.trim();
      yield* receiver.accept([{ kind: "command", key, message: { id: key, target, sender, text } }]);
      return { body: {} };
    }
    const press = { token: body.context.token ?? body.context.selected_option ?? "", messageId: body.post_id };
    const { responses } = yield* receiver.accept([
      { kind: "interaction", key, message: { id: body.post_id, target, sender, text: press.token, press } },
    ]);
    const notice = responses?.get(key)?.notice;
    return { body: { ephemeral_text: notice && escapeMarkdown(notice) } };
  });
};
