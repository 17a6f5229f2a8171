import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import { EVENT_FILTERS, INTENT_FILTERS } from "../../domain/admin/Requests.js";
import type { Page } from "../../domain/admin/Results.js";
import type { EventView, IntentDetail } from "../../domain/admin/Views.js";
import { command, invalid, type Run, report, table } from "../Common.js";
import { addressOf, bodyLines, cell, eventLine, instant, intentLine, resultOf, statusOf } from "./Format.js";
import { changeRecords, filterCommand, listCommand, noteMore, openStore } from "./Shared.js";

const CELL = 100;

const formatPage =
  <Item extends IntentDetail | EventView>(headings: ReadonlyArray<string>, rowOf: (item: Item) => Array<string>) =>
  ({ items }: Page<Item>): string => {
    if (items.length === 0) return "There are none.";
    const [head = "", ...rows] = table([headings, ...items.map(rowOf)]).split("\n");
    return [head, ...items.flatMap((item, index) => [rows[index] ?? "", ...bodyLines(item)])].join("\n");
  };

const formatIntents = formatPage<IntentDetail>(["Id", "Accepted", "Status", "Account", "To", "Result"], (intent) => [
  intent.id,
  instant(intent.createdAt),
  statusOf(intent),
  intent.account,
  addressOf(intent),
  cell(resultOf(intent), CELL),
]);

const formatEvents = formatPage<EventView>(["Id", "Received", "Status", "Account", "At", "Reason"], (event) => [
  event.id,
  instant(event.receivedAt),
  event.status,
  event.account,
  addressOf(event),
  cell(event.waitingFor ? `waits for ${event.waitingFor.message}` : event.reason, CELL),
]);

const formatDetail = (intent: IntentDetail): string => {
  const time = (at: number | undefined): string | undefined => (at === undefined ? undefined : instant(at));
  const fields = Object.entries({
    Id: intent.id,
    Status: statusOf(intent),
    Account: `${intent.account} (${intent.channel})`,
    To: addressOf(intent),
    Relation: cell([intent.relation, intent.reason].filter(Boolean).join(": ")),
    Answers: intent.eventId,
    Parts: String(intent.parts),
    Attempts: String(intent.attempt),
    Result: resultOf(intent),
    Accepted: time(intent.createdAt),
    Updated: time(intent.updatedAt),
    "Next try": time(intent.sendAt ?? intent.nextAttemptAt),
    Expires: intent.outcome || intent.held ? undefined : time(intent.expiresAt),
  });
  return [table(fields.flatMap(([name, value]) => (value ? [[name, value]] : []))), ...bodyLines(intent)].join("\n");
};

const ID = "left out, all that match the filters";

export const intents = (run: Run): CommandUnknownOpts =>
  new Command("intents")
    .description("list, show, retry, cancel and resolve sends")
    .addCommand(
      listCommand("list sends, newest first", INTENT_FILTERS)
        .option("--idempotency-key <key>", "find the send that was made with this key")
        .action(({ config, json, ...fields }) =>
          run(
            Effect.gen(function* () {
              const page = yield* (yield* openStore(config)).call("listIntents", fields);
              yield* Effect.zipRight(report(json, page, formatIntents), noteMore(page, json));
            }),
          ),
        ),
    )
    .addCommand(
      command("show", "show one send")
        .argument("<id>")
        .option("--bodies", "show what it says")
        .action((id, { config, json, bodies }) =>
          run(
            Effect.gen(function* () {
              const intent = yield* (yield* openStore(config)).call("showIntent", { id, bodies });
              yield* report(json, intent, formatDetail);
            }),
          ),
        ),
    )
    .addCommand(
      filterCommand(
        "retry",
        "retry a failed, cancelled or held send; parts that arrived are not sent again",
        "failed, cancelled or held",
      )
        .argument("[id]", ID)
        .action((id, options) =>
          run(
            changeRecords(id, options, {
              done: "retried",
              one: (client, id) => client.call("retryIntent", { id }),
              many: (client, filter) => client.call("retryIntents", filter),
              format: intentLine,
            }),
          ),
        ),
    )
    .addCommand(
      filterCommand(
        "cancel",
        "cancel a send that has not finished",
        "waiting, scheduled, held, pending or unknown_after_send",
      )
        .argument("[id]", ID)
        .action((id, options) =>
          run(
            changeRecords(id, options, {
              done: "cancelled",
              one: (client, id) => client.call("cancelIntent", { id }),
              many: (client, filter) => client.call("cancelIntents", filter),
              format: intentLine,
            }),
          ),
        ),
    )
    .addCommand(
      filterCommand("resolve", "say whether a held send arrived, once you have looked at the chat", "held")
        .argument("[id]", ID)
        .option("--sent", "the message is in the chat: mark it as sent")
        .option("--resend", "the message is not in the chat: send it again")
        .option("--message-id <id>", "with --sent, the platform's id for it")
        .action((id, { sent, resend, messageId, ...options }) => {
          if (sent === resend) return run(invalid("Give either --sent or --resend"));
          if (messageId !== undefined && id === undefined)
            return run(invalid("--message-id goes with one intent's id"));
          const as = sent ? "sent" : "resend";
          run(
            changeRecords(id, options, {
              done: "resolved",
              one: (client, id) => client.call("resolveIntent", { id, as, platformMessageId: messageId }),
              many: (client, filter) => client.call("resolveIntents", { ...filter, as }),
              format: intentLine,
            }),
          );
        }),
    );

export const inbox = (run: Run): CommandUnknownOpts =>
  new Command("inbox")
    .description("list, retry and cancel inbound events")
    .addCommand(
      listCommand("list inbound events, newest first", EVENT_FILTERS).action(({ config, json, ...fields }) =>
        run(
          Effect.gen(function* () {
            const page = yield* (yield* openStore(config)).call("listInbox", fields);
            yield* Effect.zipRight(report(json, page, formatEvents), noteMore(page, json));
          }),
        ),
      ),
    )
    .addCommand(
      filterCommand("cancel", "withdraw an event, and stop its turn", "waiting, pending, running, held, failed or dead")
        .argument("[id]", ID)
        .action((id, options) =>
          run(
            changeRecords(id, options, {
              done: "cancelled",
              one: (client, id) => client.call("cancelInboxEvent", { id }),
              many: (client, filter) => client.call("cancelInboxEvents", filter),
              format: eventLine,
            }),
          ),
        ),
    )
    .addCommand(
      filterCommand("retry", "run an event's turn again", "failed, dead or held")
        .argument("[id]", ID)
        .action((id, options) =>
          run(
            changeRecords(id, options, {
              done: "retried",
              one: (client, id) => client.call("retryInboxEvent", { id }),
              many: (client, filter) => client.call("retryInboxEvents", filter),
              format: eventLine,
            }),
          ),
        ),
    );
