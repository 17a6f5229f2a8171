// A webhook is never redelivered, so it only lowers latency. Polling by row id is what guarantees that nothing is lost.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  type AdapterError,
  AppleMessages,
  contentKey,
  decodeQuietly,
  decodeWebhookBody,
  type InboundEvent,
  ignoredEvent,
  type MessageQuote,
  type MessageReceiveAdapter,
  type OwnMessages,
  path,
  type SourceContext,
  verifySecret,
  WebhookRefused,
} from "../../sdk/index.js";
import type { ServerApi } from "./api.js";
import type { BlueBubblesConfig } from "./config.js";
import { evidenceIn, Message, quoteOf, toEvent } from "./inbound.js";

const POLL_MS = 2000;
const CATCH_UP_MS = 30_000;
const PAGE = 200;
const QUOTE_TIMEOUT_MS = 5000;
const EVENTS = ["new-message", "message-send-error"];

const Row = Schema.Struct({ originalROWID: Schema.Int }, Schema.Record({ key: Schema.String, value: Schema.Unknown }));
const hasChat = Schema.is(Schema.Struct({ chats: Schema.NonEmptyArray(Schema.Unknown) }));
const Webhook = Schema.Struct({ type: Schema.String, data: Schema.Unknown });

export const makeReceive = (config: BlueBubblesConfig, api: ServerApi, own: OwnMessages): MessageReceiveAdapter => {
  const { webhookSecret: secret, webhookUrl } = config;

  /** A reply carries only the guid of what it answers. It is delivered without the quote if that cannot be read. */
  const quoteFor = ({ threadOriginatorGuid: guid, isFromMe }: Message): Effect.Effect<MessageQuote | undefined> =>
    !guid || isFromMe
      ? Effect.succeed(undefined)
      : api
          .call(
            { method: "GET", path: path`/message/${guid}`, timeoutMs: QUOTE_TIMEOUT_MS },
            Schema.Struct({ data: Message }),
          )
          .pipe(Effect.match({ onSuccess: ({ data }) => quoteOf(data), onFailure: () => undefined }));

  const read = (value: unknown, connectedAt: number): Effect.Effect<ReadonlyArray<InboundEvent>> =>
    Either.match(decodeQuietly(Message, value), {
      onLeft: (why) => Effect.succeed([ignoredEvent(contentKey(value), `unreadable: ${why}`)]),
      onRight: (message) =>
        Effect.map(quoteFor(message), (quote) => [
          ...evidenceIn(message),
          own.flagEcho(toEvent(message, quote, config, connectedAt)),
        ]),
    });

  /** A row is written before it is linked to its chat, so the cursor pauses once at each row that has no chat yet. */
  let waitedFor = 0;
  const lastWhole = (rows: ReadonlyArray<typeof Row.Type>): number => {
    const idsOf = (some: typeof rows): Array<number> => some.map((row) => row.originalROWID);
    const unjoined = idsOf(rows.filter((row) => row.originalROWID > waitedFor && !hasChat(row)));
    waitedFor = Math.max(waitedFor, ...unjoined);
    return Math.min(Math.max(0, ...idsOf(rows)), Math.min(...unjoined) - 1);
  };

  /** Pages are ordered by date, not row id, so only the first page is sure to have no gap before it. */
  const catchUp = Effect.fnUntraced(function* (
    context: SourceContext,
    from: AppleMessages.Position,
  ): Effect.fn.Return<AppleMessages.Position, AdapterError> {
    const where = [{ statement: "message.ROWID > :row", args: { row: from.row } }];
    let reached = from;
    for (let offset = 0; ; offset += PAGE) {
      const rows = yield* api.query({ where, sort: "ASC", offset, limit: PAGE }, Row);
      if (offset === 0) reached = { ...from, row: Math.max(from.row, lastWhole(rows)) };
      const events = yield* Effect.forEach(rows, (row) => read(row, from.connectedAt));
      const done = rows.length < PAGE;
      const cursor = AppleMessages.cursorOf(done ? reached : from);
      yield* reached.row === from.row ? context.alive : context.accept(events.flat(), cursor);
      if (done) return reached;
    }
  });

  const register = Effect.suspend(() => {
    if (webhookUrl === undefined || secret === undefined) return Effect.void;
    const url = new URL(webhookUrl);
    url.searchParams.set("secret", Redacted.value(secret));
    return api.call(
      { method: "POST", path: "/webhook", body: { json: { url: url.href, events: EVENTS } } },
      Schema.Unknown,
    );
  });

  return {
    download: api.download,
    source: Effect.fnUntraced(function* (context) {
      const [newest] = yield* api.query({ sort: "DESC", limit: 1 }, Row);
      let position = yield* AppleMessages.resume(context, newest?.originalROWID ?? 0);
      yield* register;
      while (true) {
        position = yield* catchUp(context, position);
        yield* context.ready;
        yield* Effect.sleep(secret ? CATCH_UP_MS : POLL_MS);
      }
    }),
    webhook:
      secret &&
      ((request, receiver) =>
        Effect.gen(function* () {
          yield* verifySecret(request.query.get("secret"), secret);
          if (request.method !== "POST")
            return yield* new WebhookRefused({ status: 405, message: "Events come by POST" });
          const body = yield* decodeWebhookBody(request, Webhook);
          const other = ignoredEvent(contentKey(body), "a kind of event that starts nothing");
          yield* receiver.accept(EVENTS.includes(body.type) ? yield* read(body.data, 0) : [other]);
          return {};
        })),
  };
};
