// Status in a size that does not grow with the number of accounts.
import * as Schema from "effect/Schema";
import { Text } from "../settings/Setting.js";
import { Finding } from "./Finding.js";
import { Backlog } from "./Results.js";

const Count = Schema.Number;

export const GetSummary = Schema.Struct({ account: Schema.optional(Text) });

export const ProblemGroup = Schema.Struct({
  kind: Schema.String,
  count: Count,
  /** The first few, by account name. */
  examples: Schema.Array(Finding),
});
export type ProblemGroup = typeof ProblemGroup.Type;

export const Summary = Schema.Struct({
  now: Schema.Number,
  accounts: Count,
  accountsWithProblems: Count,
  /** What stops the most work comes first. */
  problems: Schema.Array(ProblemGroup),
  sends: Backlog.fields.sends.omit("oldest"),
  events: Backlog.fields.events.omit("oldest"),
}).annotations({ identifier: "Summary" });
export type Summary = typeof Summary.Type;
