import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import type { AccountHealth, Status, Story } from "../../domain/admin/Results.js";
import { CommandFailed, command, EXIT, type Run, report, table } from "../Common.js";
import { ago, bodyLines, cell, eventLine, instant, intentLine, span } from "./Format.js";
import { openStore } from "./Shared.js";

const HEADINGS = ["Account", "Channel", "State", "Last receive", "Oldest waiting", "Sends", "Events"];

const counts = (backlog: AccountHealth["sends" | "events"]): string =>
  Object.entries(backlog)
    .flatMap(([name, count]) => (typeof count === "number" && count > 0 ? `${count} ${name}` : []))
    .join(", ") || "-";

const rowOf = ({ id, channel, state, lastReceiveAt, sends, events }: AccountHealth, now: number): Array<string> => {
  const oldest = Math.min(sends.oldest?.createdAt ?? Infinity, events.oldest?.createdAt ?? Infinity);
  const waited = Number.isFinite(oldest) ? span(now - oldest) : "-";
  return [id, channel ?? "-", state, ago(lastReceiveAt, now), waited, counts(sends), counts(events)];
};

const formatStatus = ({ ok, now, accounts, problems, warnings = [] }: Status): string =>
  [
    table([HEADINGS, ...accounts.map((account) => rowOf(account, now))]),
    "",
    ...accounts.flatMap(({ id, warnings }) => warnings.map((warning) => `${id}: warning: ${cell(warning)}`)),
    ...warnings.map((warning) => `warning: ${cell(warning)}`),
    ...problems.map(({ account, message }) => (account === undefined ? message : `${account}: ${cell(message)}`)),
    ...(ok ? ["All is well."] : []),
  ].join("\n");

export const status = (run: Run): CommandUnknownOpts =>
  command("status", "show each account's health and backlog; exit with 1 if anything needs an operator").action(
    ({ config, json }) =>
      run(
        Effect.gen(function* () {
          const found = yield* (yield* openStore(config)).call("getStatus", {});
          yield* report(json, found, formatStatus);
          if (!found.ok)
            return yield* new CommandFailed({ code: found.running ? EXIT.failed : EXIT.unavailable, message: "" });
        }),
      ),
  );

const formatStory = ({ events, intents, timeline }: Story): string => {
  const names = new Map([
    ...events.map(({ id }, index): [string, string] => [id, events.length > 1 ? `event ${index + 1}` : "event"]),
    ...intents.map(({ id }, index): [string, string] => [id, intents.length > 1 ? `send ${index + 1}` : "send"]),
  ]);
  const steps = timeline.map(({ of, at, event, part, detail, until, body }) => {
    const parts = intents.find(({ id }) => id === of)?.parts ?? 0;
    const notes = [
      part !== undefined && parts > 1 && `part ${part + 1} of ${parts}`,
      cell(detail),
      body !== undefined && cell(body),
      until !== undefined && until > at && `for ${span(until - at)}`,
    ];
    const since = `+${span(at - (timeline[0]?.at ?? at))}`;
    return [instant(at), since, names.get(of) ?? of, event, notes.filter(Boolean).join("; ")];
  });
  return [
    ...events.flatMap((event) => [`${names.get(event.id)}: ${eventLine(event)}`, ...bodyLines(event)]),
    ...intents.flatMap((intent) => [`${names.get(intent.id)}: ${intentLine(intent)}`, ...bodyLines(intent)]),
    "",
    table(steps),
  ].join("\n");
};

export const trace = (run: Run): CommandUnknownOpts =>
  command("trace", "show what happened to a message")
    .argument("<id>", "the id of an intent, an inbound event or a platform's message")
    .option("-a, --account <name>", "for a platform's id: only on this account")
    .option("-t, --to <address>", "for a platform's id: only at this address")
    .option("--bodies", "show what the messages say")
    .action((id, { config, json, ...fields }) =>
      run(
        Effect.gen(function* () {
          const found = yield* (yield* openStore(config)).call("trace", { ...fields, id });
          yield* report(json, found, ({ stories }) => stories.map(formatStory).join("\n\n"));
        }),
      ),
    );
