// Conversations, open questions and hand-offs, as an operator sees them. Times are epoch milliseconds.
import * as Schema from "effect/Schema";
import { Id, Int, Text } from "../settings/Setting.js";
import { QuestionKind } from "../turn/Question.js";
import { ListInbox } from "./Requests.js";
import { EventView, IntentDetail } from "./Views.js";

const { optional } = Schema;
const OptionalString = optional(Schema.String);

export const ListConversations = Schema.Struct({
  search: optional(Id).annotations({
    description: "A whole address, or part of a recent address, chat title, sender id or name",
  }),
  account: optional(Text),
  limit: optional(Int(1, 100)).annotations({ description: "25 unless given" }),
});

export const ConversationSummary = Schema.Struct({
  account: Schema.String,
  to: Schema.String,
  /** The chat's title, where the platform gives one. */
  label: OptionalString,
  /** The last person to write there, or the one who matches the search. */
  sender: OptionalString,
  senderName: OptionalString,
  /** When the newest record that matches was made. */
  lastAt: Schema.Number,
}).annotations({ identifier: "Conversation" });
export type ConversationSummary = typeof ConversationSummary.Type;

export const ConversationList = Schema.Struct({
  items: Schema.Array(ConversationSummary),
  /** More conversations match than the limit allows. */
  more: Schema.Boolean,
  /** Records from before this time were matched by their whole address only. */
  searchedSince: optional(Schema.Number),
});
export type ConversationList = typeof ConversationList.Type;

export const ShowConversation = Schema.Struct({
  account: Text,
  to: Id,
  ...ListInbox.pick("cursor", "limit", "bodies").fields,
});

/** Each item has one of the two. */
export const ConversationPage = Schema.Struct({
  items: Schema.Array(Schema.Struct({ event: optional(EventView), intent: optional(IntentDetail) })),
  next: OptionalString,
});
export type ConversationPage = typeof ConversationPage.Type;

const Place = Schema.Struct({ account: Schema.String, to: Schema.String });
const Customer = { ...Place.fields, sender: Schema.String, senderName: OptionalString };

export const ListQuestions = ListInbox.pick("account", "bodies");

export const OpenQuestion = Schema.Struct({
  code: Schema.String,
  kind: QuestionKind,
  /** The inbound event whose turn waits for the answer. */
  eventId: Schema.String,
  ...Customer,
  ofStaff: Schema.Boolean,
  /** Left out if that is on an account which the caller cannot see. */
  askedIn: optional(Place),
  askedAt: Schema.Number,
  expiresAt: Schema.Number,
  /** Given with `bodies`. */
  text: OptionalString,
}).annotations({ identifier: "OpenQuestion" });
export type OpenQuestion = typeof OpenQuestion.Type;

export const QuestionList = Schema.Struct({ items: Schema.Array(OpenQuestion) });
export type QuestionList = typeof QuestionList.Type;

export const ListHandoffs = ListInbox.pick("account");
export const ReleaseHandoff = Schema.Struct({ code: Text });

export const OpenHandoff = Schema.Struct({
  code: Schema.String,
  /** The inbound event whose turn handed the conversation over. */
  eventId: Schema.String,
  ...Customer,
  /** Left out if that is on an account which the caller cannot see. */
  staff: optional(Place),
  openedAt: Schema.Number,
  lastActiveAt: Schema.Number,
}).annotations({ identifier: "OpenHandoff" });
export type OpenHandoff = typeof OpenHandoff.Type;

export const HandoffList = Schema.Struct({ items: Schema.Array(OpenHandoff) });
export type HandoffList = typeof HandoffList.Type;
