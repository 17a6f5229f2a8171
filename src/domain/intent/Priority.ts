import * as Schema from "effect/Schema";
import type { MessageRelation } from "../message/Message.js";

export const SendPriority = Schema.Literal("high", "normal", "low").annotations({
  description: "Which conversation goes first when the platform's rate limit is reached. Order within one is kept",
});
export type SendPriority = typeof SendPriority.Type;

/** Someone is waiting for a reply, an approval or an alert. Nobody is waiting for a broadcast or a schedule. */
const defaultPriority = (relation: MessageRelation | undefined): SendPriority => {
  const purpose = relation?.kind === "system" ? relation.reason : relation?.kind;
  if (purpose === "reply" || purpose === "approval" || purpose === "error") return "high";
  return purpose === "broadcast" || purpose === "cron" ? "low" : "normal";
};

/** The priority that the sender asked for, or else the default for its kind of message. */
export const priorityOf = (intent: {
  readonly priority?: SendPriority;
  readonly message: { readonly relation?: MessageRelation };
}): SendPriority => intent.priority ?? defaultPriority(intent.message.relation);

/** Highest first. */
export const PRIORITIES: ReadonlyArray<SendPriority> = SendPriority.literals;

/** The stored form of each priority. */
export const RANK: Readonly<Record<SendPriority, number>> = { low: 0, normal: 1, high: 2 };

export const higherOf = (a: SendPriority, b: SendPriority | undefined): SendPriority =>
  b !== undefined && RANK[b] > RANK[a] ? b : a;
