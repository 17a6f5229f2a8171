// An edit or a deletion is an intent of its own, in the lane of the message that it changes.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { IntentView, viewOf } from "../../../../domain/intent/IntentView.js";
import type { SendRequest } from "../../../../domain/intent/SendRequest.js";
import { MessageButton, TextFormat } from "../../../../domain/message/Message.js";
import { Flag, Id, Text } from "../../../../domain/settings/Setting.js";
import { findSent } from "../../../../services/admin/SentMessages.js";
import { withSendContext } from "../../../../services/outbound/SendContext.js";
import { type ApiServices, type OperationError, operation } from "../Operation.js";

const { optional } = Schema;

const Which = Schema.Struct({
  id: Id.annotations({ description: "The intent's id, or one of the platform's message ids in its receipt" }),
  account: optional(Text),
  to: optional(Id),
  wait: optional(Flag),
});

const change = (
  verb: "edit" | "delete",
  { id, account, to, wait = false }: typeof Which.Type,
  content?: Pick<SendRequest, "text" | "format" | "buttons">,
): Effect.Effect<IntentView, OperationError, ApiServices> =>
  Effect.flatMap(findSent(id, { accountId: account, targetId: to }), ({ intent, receipt }) => {
    const { target, origin } = intent.message;
    const request = { ...content, account: intent.accountId, to: target, origin };
    return Effect.map(
      withSendContext(request, (context) => context[verb](receipt), { wait }),
      viewOf,
    );
  });

export const editMessage = operation({
  name: "editMessage",
  summary: "Make a sent message say something else. Parts are added or deleted to fit.",
  method: "PATCH",
  path: "/v1/messages/:id",
  query: ["wait"],
  input: Schema.Struct({
    ...Which.fields,
    text: Schema.String,
    format: optional(TextFormat),
    buttons: optional(Schema.Array(MessageButton)),
  }),
  output: IntentView,
  status: ({ wait }) => (wait ? 200 : 202),
  run: ({ text, format, buttons, ...which }) => change("edit", which, { text, format, buttons }),
});

export const deleteMessage = operation({
  name: "deleteMessage",
  summary: "Delete every part of a sent message from its platform.",
  method: "DELETE",
  path: "/v1/messages/:id",
  input: Which,
  output: IntentView,
  status: ({ wait }) => (wait ? 200 : 202),
  run: (which) => change("delete", which),
});
