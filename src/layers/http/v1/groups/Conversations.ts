import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint";
import * as HttpApiGroup from "@effect/platform/HttpApiGroup";
import * as Schema from "effect/Schema";
import * as Conversations from "../../../../domain/admin/Conversations.js";
import { describe, inQuery, Segment } from "../Endpoint.js";

const { get, post } = HttpApiEndpoint;

export const ConversationsGroup = HttpApiGroup.make("conversations", { topLevel: true })
  .add(
    get("listConversations", "/conversations")
      .annotateContext(describe("read", "The latest conversations, or those that match a person or a chat."))
      .setUrlParams(inQuery(Conversations.ListConversations))
      .addSuccess(Conversations.ConversationList),
  )
  .add(
    get("showConversation", "/conversations/messages")
      .annotateContext(describe("read", "A page of one chat's inbound events and sends together, newest first."))
      .setUrlParams(inQuery(Conversations.ShowConversation))
      .addSuccess(Conversations.ConversationPage),
  )
  .add(
    get("listQuestions", "/questions")
      .annotateContext(describe("read", "The questions that turns are waiting on, oldest turn first."))
      .setUrlParams(inQuery(Conversations.ListQuestions))
      .addSuccess(Conversations.QuestionList),
  )
  .add(
    get("listHandoffs", "/handoffs")
      .annotateContext(describe("read", "The conversations that are with staff, oldest first."))
      .setUrlParams(inQuery(Conversations.ListHandoffs))
      .addSuccess(Conversations.HandoffList),
  )
  .add(
    post("releaseHandoff", "/handoffs/:code/release")
      .annotateContext(describe("operate", "Give a conversation back to its agent, and tell both sides."))
      .setPath(Schema.Struct({ code: Segment }))
      .addSuccess(Schema.Struct({ id: Schema.String, account: Schema.String })),
  );
