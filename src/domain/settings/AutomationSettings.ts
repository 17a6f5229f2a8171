import * as Schema from "effect/Schema";
import { Choice, Duration, Flag, Id, Secret, Text, withDefault } from "./Setting.js";

const { optional } = Schema;
const Address = { account: Text, to: Id, threadId: optional(Id) };

/** It has `cron` or `every`, and `text` or `prompt`. Durations are in milliseconds once decoded. */
export const ScheduleSettings = Schema.Struct({
  cron: optional(Text),
  timezone: optional(Text),
  every: optional(Duration),
  /** How late a missed run may still start. */
  catchUp: withDefault(Duration, 60 * 60_000),
  ...Address,
  text: optional(Text),
  format: optional(Choice("markdown", "plain")),
  silent: optional(Flag),
  prompt: optional(Text),
  /** Left out, it is the agent that the conversation is routed to. */
  agent: optional(Text),
});
export type ScheduleSettings = typeof ScheduleSettings.Type;

export const McpSettings = Schema.Struct({
  /** Opens the message tool over HTTP, and nothing else. */
  token: optional(Secret),
  /** The only places that the message tool reaches, under the names that agents know them by. */
  targets: withDefault(
    Schema.Record({ key: Schema.String, value: Schema.Struct({ ...Address, description: optional(Text) }) }),
    {},
  ),
});
export type McpSettings = typeof McpSettings.Type;

export const AlertSettings = Schema.Struct({
  ...Address,
  /** The least time between two alerts of one kind about one account. */
  every: withDefault(Duration, 15 * 60_000),
});
export type AlertSettings = typeof AlertSettings.Type;
