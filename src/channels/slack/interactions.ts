// Presses, selections, modal submissions and slash commands. Each must be answered within three seconds.
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import type * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import {
  type DeliveryError,
  decodeEvent,
  type InboundEvent,
  type InboundMessage,
  type InteractionResponse,
  ignoredEvent,
  maybe,
  runInBackground,
  sealLink,
} from "../../sdk/index.js";
import { Done, type Params, type WebApi } from "./api.js";
import { modalOf, noticeBlocks, noticeModal } from "./cards.js";
import { unescapeSlack } from "./entities.js";
import type { Payload } from "./inbound.js";
import { escapeText } from "./render.js";
import { targetOf } from "./target.js";

const { Struct } = Schema;
const Text = maybe(Schema.String);
const User = Struct({ id: Schema.String, username: Text, team_id: Text });
const Input = Struct({ value: Text, selected_option: maybe(Struct({ value: Schema.String })) });
const recordOf = <A, I>(value: Schema.Schema<A, I>): Schema.Record$<typeof Schema.String, Schema.Schema<A, I>> =>
  Schema.Record({ key: Schema.String, value });

/** An ephemeral message is described only by `container`. */
const Press = Struct({
  user: User,
  channel: Struct({ id: Schema.String }),
  message: maybe(Struct({ ts: Schema.String, thread_ts: Text })),
  container: maybe(Struct({ message_ts: Text, thread_ts: Text })),
  actions: Schema.NonEmptyArray(Struct({ ...Input.fields, action_id: Text, url: Text, action_ts: Schema.String })),
});

const Submission = Struct({
  user: User,
  trigger_id: Text,
  view: Struct({
    id: Schema.String,
    callback_id: Text,
    private_metadata: Text,
    state: Struct({ values: recordOf(recordOf(Input)) }),
  }),
});

const SlashCommand = Struct({
  command: Schema.String,
  text: Text,
  trigger_id: Schema.String,
  channel_id: Schema.String,
  user_id: Schema.String,
  user_name: Text,
  team_id: Text,
  response_url: Text,
});

/** A submission does not say where its modal was opened, so the modal carries that. */
const OpenedFrom = Struct({ channel: Schema.String, thread: Schema.optional(Schema.String), message: Schema.String });
const decodeOpenedFrom = Schema.decodeUnknownOption(Schema.parseJson(OpenedFrom));

const enteredIn = ({ value, selected_option }: typeof Input.Type): string | undefined =>
  selected_option?.value ?? value;

const sentBy = (user: typeof User.Type): Pick<InboundMessage, "sender" | "replyContext"> => ({
  sender: { id: user.id, username: user.username },
  replyContext: user.team_id ? { user: user.id, team: user.team_id } : undefined,
});

const fromPress = ({ user, channel, message, container, actions: [action] }: typeof Press.Type): InboundEvent => {
  const id = message?.ts ?? container?.message_ts ?? action.action_ts;
  const thread = message?.thread_ts ?? container?.thread_ts;
  const key = `${channel.id}:${id}:${user.id}:${action.action_ts}`;
  // Waybill's own buttons have a value unless they are links.
  const token =
    enteredIn(action) ?? (action.url || action.action_id?.startsWith("waybill-") ? undefined : action.action_id);
  if (token === undefined) return ignoredEvent(key, "a button that only opens a link");
  const target = targetOf(channel.id, thread === id ? undefined : thread);
  return {
    kind: "interaction",
    key,
    message: { id, target, ...sentBy(user), text: token, press: { token, messageId: id } },
  };
};

const fromSubmission = ({ user, view, trigger_id }: typeof Submission.Type): InboundEvent => {
  const from = Option.getOrUndefined(decodeOpenedFrom(view.private_metadata));
  const entered = Object.entries(view.state.values).map(([field, inputs]) => [
    field,
    Object.values(inputs).map(enteredIn)[0] ?? "",
  ]);
  const press = { token: view.callback_id ?? "", messageId: from?.message, values: Object.fromEntries(entered) };
  const target = targetOf(from?.channel ?? user.id, from?.thread);
  return {
    kind: "interaction",
    key: `${view.id}:${trigger_id}`,
    message: { id: from?.message ?? view.id, target, ...sentBy(user), text: "", press },
  };
};

const fromCommand = (command: typeof SlashCommand.Type, secret: Redacted.Redacted<string>): InboundEvent => {
  const { trigger_id: id, user_id: user, team_id: team, response_url: url } = command;
  const text = unescapeSlack(`${command.command} ${command.text ?? ""}`.trim());
  return {
    kind: "command",
    key: id,
    message: {
      id,
      target: targetOf(command.channel_id, undefined),
      sender: { id: user, username: command.user_name },
      text,
      replyContext: { user, team, responseUrl: url && sealLink(url, secret) },
    },
  };
};

/** Nothing for a payload of another kind. `secret` encrypts a command's response URL. */
export const toInteraction = (payload: Payload, secret: Redacted.Redacted<string>): InboundEvent | undefined => {
  const key = payload.trigger_id ?? String(payload.type);
  if (payload.type === "block_actions") return decodeEvent(Press, key, payload, fromPress);
  if (payload.type === "view_submission") return decodeEvent(Submission, key, payload, fromSubmission);
  return payload.command === undefined
    ? undefined
    : decodeEvent(SlashCommand, key, payload, (it) => fromCommand(it, secret));
};

const show = (
  api: WebApi,
  { trigger_id }: Payload,
  { id, target, sender }: InboundMessage,
  { form, notice = "" }: InteractionResponse,
): Effect.Effect<unknown, DeliveryError> => {
  const from: typeof OpenedFrom.Type = { channel: target.id, thread: target.threadId, message: id };
  if (form) return api.call("views.open", { trigger_id, view: modalOf(form, JSON.stringify(from)) }, Done);
  const content = { text: escapeText(notice), blocks: noticeBlocks(notice) };
  return api.call(
    "chat.postEphemeral",
    { channel: target.id, thread_ts: target.threadId, user: sender.id, ...content },
    Done,
  );
};

/** Shows the core's response. It gives the body of the acknowledgement, if that is where the response goes. */
export const respond = (
  api: WebApi,
  scope: Scope.Scope,
  payload: Payload,
  event: InboundEvent,
  response: InteractionResponse | undefined,
): Effect.Effect<Params | undefined> => {
  if (response === undefined || !("message" in event)) return Effect.succeed(undefined);
  const { errors, notice = "" } = response;
  if (payload.type === "view_submission")
    return Effect.succeed(
      errors ? { response_action: "errors", errors } : { response_action: "update", view: noticeModal("…", notice) },
    );
  const shown = Effect.tapError(show(api, payload, event.message, response), ({ message }) =>
    Effect.logWarning(`The response to a press could not be shown: ${message}`),
  );
  return Effect.as(runInBackground("Responding to a press", shown, scope), undefined);
};
