import * as Schema from "effect/Schema";
import { Duration, Id, Text, Url } from "../settings/Setting.js";
import { Diagnosis } from "./Results.js";

const { optional } = Schema;

export const VerifyAccount = Schema.Struct({
  id: Text,
  to: Id,
  threadId: optional(Id).annotations({ description: "A thread in that chat, to test threads with" }),
  fileUrl: optional(Url).annotations({
    description: "A PNG picture that the platform can fetch, to test files by URL with",
  }),
  replyWithin: optional(Duration).annotations({
    description: "How long to wait for a reply: 1m unless given. 0s skips that",
  }),
});
export type VerifyAccount = typeof VerifyAccount.Type;

export const Verification = Schema.Struct({
  ...Diagnosis.fields,
  /** The same results in Markdown, without names, addresses or ids. */
  report: Schema.String,
}).annotations({ identifier: "Verification" });
export type Verification = typeof Verification.Type;
