// The inputs and results of the operations that list and change accounts.
import * as Schema from "effect/Schema";
import { Choice, Flag, Int, Text } from "../settings/Setting.js";
import { AccountHealth, Status } from "./Results.js";

const { optional } = Schema;

/** Stands for a value that the caller may not read. Sent back, it keeps the stored value. */
export const REDACTED = "<redacted>";

export const AccountConfig = Schema.Struct(
  { channel: Text },
  Schema.Record({ key: Schema.String, value: Schema.Unknown }),
).annotations({ description: "An account's keys, as in the config file" });

export const CheckCredentials = Schema.Struct({
  check: optional(Flag).annotations({ description: "false stores the account without trying to log in" }),
});

export const PutAccount = Schema.Struct(
  { id: Text, ...CheckCredentials.fields, ...AccountConfig.fields },
  ...AccountConfig.records,
);
export type PutAccount = typeof PutAccount.Type;

const AccountSource = Schema.Literal("file", "api", "install");

export const ListAccounts = Schema.Struct({
  search: optional(Text).annotations({ description: "Part of an account's name, identity or workspace, in any case" }),
  channel: optional(Text),
  state: optional(Choice(...AccountHealth.fields.state.literals)),
  source: optional(Choice(...AccountSource.literals)),
  problems: optional(Flag).annotations({ description: "Only accounts that have problems, or only those with none" }),
  problemKind: optional(Text).annotations({ description: "Only accounts with a problem of this kind" }),
  limit: optional(Int(1, 500)).annotations({ description: "50 unless given" }),
  cursor: optional(
    Schema.String.pipe(Schema.pattern(/^[01]:./, { message: () => 'expected the "next" of the page before' })),
  ),
});
export type ListAccounts = typeof ListAccounts.Type;

/** The workspace whose installation of a Slack app made an account. */
export const Installation = Schema.Struct({
  app: Schema.String,
  workspaceId: Schema.String,
  workspaceName: optional(Schema.String),
  at: Schema.Number,
});
export type Installation = typeof Installation.Type;

export const AccountSummary = Schema.Struct({
  ...AccountHealth.fields,
  /** Left out for an account that was removed. */
  source: optional(AccountSource),
  installation: optional(Installation),
  updatedAt: optional(Schema.Number),
  updatedBy: optional(Schema.String),
  problems: Status.fields.problems,
}).annotations({ identifier: "AccountSummary" });
export type AccountSummary = typeof AccountSummary.Type;

export const AccountDetail = Schema.Struct({
  ...AccountSummary.fields,
  /** For an account that was added at run time. Secrets are `<redacted>`. */
  config: optional(Schema.Record({ key: Schema.String, value: Schema.Unknown })),
}).annotations({ identifier: "AccountDetail" });
export type AccountDetail = typeof AccountDetail.Type;

export const AccountPage = Schema.Struct({
  items: Schema.Array(AccountSummary),
  next: optional(Schema.String),
  /** How many accounts match, on all pages, and how many of those have problems. */
  total: Schema.Number,
  withProblems: Schema.Number,
  /** The problems that belong to no account. */
  gatewayProblems: Status.fields.problems,
});
export type AccountPage = typeof AccountPage.Type;
