// A thread that starts from a message has that message's id, so it can be addressed before it exists.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  clip,
  type DeliveryError,
  type InboundEvent,
  notSent,
  type OutboundPart,
  parseMarkdown,
  path,
  toPlainText,
} from "../../sdk/index.js";
import type { Rest } from "./api.js";

const MAX_NAME_LENGTH = 100;
const isNamed = Schema.is(Schema.Struct({ threadName: Schema.String }));
const alreadyExists = Schema.is(Schema.Struct({ code: Schema.Literal(160004) }));

const nameFrom = (text: string): string => clip(text.replace(/\s+/g, " ").trim(), MAX_NAME_LENGTH) || "…";

/** Moves the conversation of a mention in a channel to a thread under it. The first answer creates the thread. */
export const inNewThread = (event: InboundEvent): InboundEvent => {
  if (event.kind !== "message" || event.message.target.kind !== "channel" || !event.message.mentioned) return event;
  const { id, target, text, textForAgent = text } = event.message;
  const replyContext = { threadName: nameFrom(textForAgent) };
  return { ...event, message: { ...event.message, target: { ...target, kind: "thread", threadId: id }, replyContext } };
};

export const createThread = (rest: Rest, { target, message }: OutboundPart): Effect.Effect<unknown, DeliveryError> => {
  const { relation, body } = message;
  const context = relation && "context" in relation ? relation.context : undefined;
  const name = isNamed(context)
    ? context.threadName
    : nameFrom(body.card?.title ?? toPlainText(parseMarkdown(body.text.slice(0, 1000))));
  const route = path`/channels/${target.id}/messages/${target.threadId ?? ""}/threads`;
  return rest
    .call(
      { method: "POST", path: route, body: { json: { name } }, accept: ({ json }) => alreadyExists(json) },
      Schema.Unknown,
    )
    .pipe(
      // Whatever became of the thread, the message itself has not been sent.
      Effect.mapError((error) =>
        error.kind === "not_found" || error.kind === "invalid_payload"
          ? notSent("not_found", error.message, { missing: "thread" })
          : notSent(error.kind, error.message, { retryAfterMs: error.retryAfterMs, scope: error.scope }),
      ),
    );
};
