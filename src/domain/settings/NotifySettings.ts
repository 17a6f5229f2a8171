import * as Schema from "effect/Schema";
import { MAX_FALLBACKS } from "../Limits.js";
import { Choice, Duration, Flag, Id, List, Secret, Text, TimeLimit } from "./Setting.js";

const { optional } = Schema;

const Fallback = Schema.Struct({
  account: Text,
  to: Id,
  threadId: optional(Id),
  mentions: optional(List(Id)),
  after: optional(TimeLimit),
});

const TargetFields = {
  threadId: optional(Id),
  /** Sender ids of the people to notify. */
  mentions: optional(List(Id)),
  fallback: optional(
    List(Fallback).pipe(
      Schema.filter((steps) => steps.length <= MAX_FALLBACKS || `has more than ${MAX_FALLBACKS} destinations`),
    ),
  ),
};

const NotifyTarget = Schema.Struct({ account: Text, to: Id, ...TargetFields });
export type NotifyTarget = typeof NotifyTarget.Type;

/** It has `account` and `to`, or `targets`, or both. Durations are in milliseconds once decoded. */
export const NotifySettings = Schema.Struct({
  format: Choice("alertmanager", "slack", "github", "json"),
  token: Secret,
  account: optional(Text),
  to: optional(List(Id)),
  ...TargetFields,
  targets: optional(List(NotifyTarget)),
  priority: optional(Choice("high", "normal", "low")),
  silent: optional(Flag),
  expiresIn: optional(TimeLimit),
  /** For `json`: Mustache templates of the message, in Markdown, and of its update key. */
  template: optional(Text),
  updateKey: optional(Text),
  /** For how long the same body counts as a retry, when the sender gives it no id. */
  dedupeWindow: optional(Duration),
  /** For `alertmanager`: the least time before an unchanged notification is posted again. */
  remindAfter: optional(TimeLimit),
});
export type NotifySettings = typeof NotifySettings.Type;

/** An endpoint's destinations, each with the keys under the endpoint that hold it. */
export const targetsOf = ({
  account,
  to = [],
  threadId,
  mentions,
  fallback,
  targets = [],
}: NotifySettings): ReadonlyArray<NotifyTarget & { readonly at: ReadonlyArray<string> }> => [
  ...(account === undefined ? [] : to.map((to) => ({ account, to, threadId, mentions, fallback, at: [] }))),
  ...targets.map((target, index) => ({ ...target, at: ["targets", String(index)] })),
];

/** Every address that the endpoints can send to, fallbacks included. */
export const notifyAddresses = (
  endpoints: Readonly<Record<string, NotifySettings>>,
): ReadonlyArray<Pick<NotifyTarget, "account" | "to" | "threadId"> & { readonly at: ReadonlyArray<string> }> =>
  Object.entries(endpoints).flatMap(([name, settings]) =>
    targetsOf(settings).flatMap(({ account, to, threadId, fallback = [], at }) => [
      { account, to, threadId, at: ["notify", name, ...at] },
      ...fallback.map(({ account, to, threadId }, index) => ({
        account,
        to,
        threadId,
        at: ["notify", name, ...at, "fallback", String(index)],
      })),
    ]),
  );
