import * as Schema from "effect/Schema";

const { optional } = Schema;

/** Something that an operator should know. Status shows it, and the alerts chat is told of it. */
export const Finding = Schema.Struct({
  /** A fixed name, such as `expired`. Alerts are throttled for each kind and account. */
  kind: Schema.String,
  /** Left out, it is about the whole gateway. */
  account: optional(Schema.String),
  /** What is wrong, to follow "account a ", as in "has 2 held sends". It goes to a chat, so it quotes no error. */
  summary: Schema.String,
  /** The error behind it. Status shows it, and alerts do not. */
  cause: optional(Schema.String),
  /** What to do or run. */
  remedy: Schema.String,
  /** When it began or last got worse. One alert is sent for each such time, and none if this is left out. */
  at: optional(Schema.Number),
  /** It may be harmless. It is shown and raises an alert, and status stays ok. */
  warning: optional(Schema.Boolean),
});
export type Finding = typeof Finding.Type;

const withoutFullStop = (text: string): string => text.replace(/\.\s*$/, "");

export const findingInWords = ({ account, summary, cause, remedy }: Finding): string =>
  `${account === undefined ? "" : "It "}${summary}${cause ? `: ${withoutFullStop(cause)}` : ""}. ${remedy}`;

/** "a held send", "an expired send" or "2 held sends". */
export const counted = (count: number, noun: string): string =>
  count === 1 ? `${/^[aeiou]/.test(noun) ? "an" : "a"} ${noun}` : `${count} ${noun}s`;
