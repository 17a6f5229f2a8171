import * as Schema from "effect/Schema";
import { FollowUpReason, type MessageRelation } from "../message/Message.js";

/** What started a turn that no person did. */
export const Trigger = Schema.Struct({
  reason: Schema.Literal("cron", ...FollowUpReason.literals),
  /** The schedule's name, for `cron`. */
  schedule: Schema.optional(Schema.String),
});
export type Trigger = typeof Trigger.Type;

export const relationAfter = ({ reason }: Trigger, sessionKey: string): MessageRelation =>
  reason === "cron" ? { kind: "system", reason } : { kind: "followup", sessionKey, reason };
