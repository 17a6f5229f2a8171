import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { IntentView } from "../../../domain/intent/IntentView.js";
import { FollowUpReason } from "../../../domain/message/Message.js";
import { Instant } from "../../../domain/settings/Instant.js";
import { Flag, Id, Text } from "../../../domain/settings/Setting.js";
import { broadcast } from "../../../services/automation/Broadcast.js";
import { FollowUpResult, followUp } from "../../../services/automation/FollowUp.js";
import { MessageContent } from "./Messages.js";
import { type AnyOperation, asApiError, operation, Refusal } from "./Operation.js";

const { optional } = Schema;

const TargetResult = Schema.Struct({
  account: Schema.String,
  to: Schema.String,
  threadId: optional(Schema.String),
  intent: optional(IntentView),
  refusal: optional(Refusal),
});
export type TargetResult = typeof TargetResult.Type;

export const sendBroadcast = operation({
  name: "sendBroadcast",
  summary: "Send one message to many targets, with a result for each. With wait=true, answer once all have ended.",
  method: "POST",
  path: "/v1/broadcasts",
  query: ["wait"],
  input: Schema.Struct({
    targets: Schema.Array(Schema.Struct({ account: Text, to: Id, threadId: optional(Id) })),
    ...MessageContent.fields,
    sendAt: optional(Instant),
    reason: optional(Text),
    wait: optional(Flag),
  }),
  output: Schema.Struct({ results: Schema.Array(TargetResult) }),
  status: ({ wait }) => (wait ? 200 : 202),
  run: ({ expiresIn, ...fields }) =>
    Effect.map(broadcast({ ...fields, expiresInMs: expiresIn }), (results) => ({
      results: results.map(({ refusal, ...result }) => ({
        ...result,
        refusal: refusal && { error: asApiError(refusal).error, message: refusal.message },
      })),
    })),
});

export const sendFollowUp = operation({
  name: "sendFollowUp",
  summary: "Send a message in a session's conversation, or give its agent a prompt.",
  method: "POST",
  path: "/v1/followups",
  query: ["wait"],
  input: Schema.Struct({
    sessionKey: Schema.String,
    reason: optional(FollowUpReason),
    prompt: optional(Schema.String),
    agent: optional(Text),
    ...MessageContent.fields,
    wait: optional(Flag),
  }),
  output: FollowUpResult,
  status: ({ wait }) => (wait ? 200 : 202),
  run: ({ expiresIn, ...fields }) => followUp({ ...fields, expiresInMs: expiresIn }),
});

export const SENDING: ReadonlyArray<AnyOperation> = [sendBroadcast, sendFollowUp];
