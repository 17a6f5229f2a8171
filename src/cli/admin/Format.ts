// Formats records and times for the terminal.
import type { EventView, IntentDetail } from "../../domain/admin/Views.js";

/** UTC, to the millisecond. */
export const instant = (time: number): string => new Date(time).toISOString().replace("T", " ");

const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1000],
] as const;

export const span = (ms: number): string => {
  const [unit, size] = UNITS.find(([, size]) => ms >= 2 * size) ?? ["ms", 1];
  return `${Math.max(0, Math.round(ms / size))}${unit}`;
};

export const ago = (time: number | undefined, now: number): string =>
  time === undefined ? "-" : `${span(now - time)} ago`;

/** Puts untrusted text on one line, so that it cannot fake a row of output or reverse the text around it. */
export const cell = (text: string | undefined, most: number = Number.POSITIVE_INFINITY): string => {
  const line = (text ?? "").slice(0, 2 * most + 2).replace(/[\s\p{Bidi_Control}]+/gu, " ");
  const characters = [...line];
  return characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : line;
};

export const addressOf = ({ to, threadId }: IntentDetail | EventView): string =>
  cell(threadId === undefined ? to : `${to} (thread ${threadId})`);

export const statusOf = ({ held, sendAt, status, outcome }: IntentDetail): string => {
  if (held) return "held";
  if (sendAt !== undefined) return "scheduled";
  return outcome === "partial_failed" || outcome === "suppressed" ? outcome : status;
};

const waitsFor = ({ message, until }: NonNullable<IntentDetail["waitingFor"]>): string =>
  `(waits for ${message}${until === undefined ? "" : `, until ${instant(until)}`})`;

export const resultOf = ({ failure, receipt, waitingFor }: IntentDetail): string =>
  cell(
    [
      receipt?.platformMessageIds.join(","),
      receipt?.possibleDuplicate && "(possibly twice)",
      waitingFor && waitsFor(waitingFor),
      failure && waitingFor?.reason !== "retry" && `${failure.kind}: ${failure.message}`,
    ]
      .filter(Boolean)
      .join(" "),
  );

export const bodyLines = ({ body }: IntentDetail | EventView): ReadonlyArray<string> =>
  [
    ...(body?.text ? body.text.split("\n") : []),
    ...(body?.buttons ?? []).map(({ label }) => `[button] ${cell(label)}`),
    ...(body?.poll ? [`[poll] ${cell(body.poll.question)}`] : []),
    ...(body?.reaction ? [`[reaction] ${cell(body.reaction.emoji)}`] : []),
    ...(body?.attachments ?? []).map(({ kind, name, url }) => `[${kind}] ${cell(name ?? url)}`),
  ].map((line) => `  | ${line}`);

export const intentLine = (intent: IntentDetail): string =>
  `${intent.id} ${statusOf(intent)}, on ${intent.account} to ${addressOf(intent)} ${resultOf(intent)}`.trimEnd();

export const eventLine = (event: EventView): string => {
  const place = event.to === undefined ? "" : ` at ${addressOf(event)}`;
  const sender = event.sender === undefined ? "" : ` from ${cell(event.sender)}`;
  const reason = event.reason ? `: ${cell(event.reason)}` : "";
  const wait = event.waitingFor ? ` ${cell(waitsFor(event.waitingFor))}` : "";
  return `${event.id} ${event.status}, on ${event.account}${place}${sender}${reason}${wait}`;
};
