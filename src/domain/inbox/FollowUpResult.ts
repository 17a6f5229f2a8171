import * as Schema from "effect/Schema";
import { IntentView } from "../intent/IntentView.js";
import { InboxStatus } from "./InboxRecord.js";

const { optional } = Schema;

/** A message has an `intent`, and a prompt has an `event`. */
export const FollowUpResult = Schema.Struct({
  intent: optional(IntentView),
  event: optional(
    Schema.Struct({
      id: Schema.String,
      status: InboxStatus,
      reason: optional(Schema.String),
      intentIds: Schema.Array(Schema.String),
    }),
  ),
});
export type FollowUpResult = typeof FollowUpResult.Type;
