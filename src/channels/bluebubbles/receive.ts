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
  maybe,
  type OwnMessages,
  path,
  type SourceContext,
  verifySecret,
  WebhookRefused,
} from "../../sdk/index.js";
import type { ServerApi } from "./api.js";
import { makeChangePoller } from "./changes.js";
import type { BlueBubblesConfig } from "./config.js";
import { changesIn, evidenceIn, Message, quoteOf, toEvent } from "./inbound.js";
import type { ServerFeatures } from "./send.js";

const POLL_MS = 2000;
const CATCH_UP_MS = 30_000;
const PAGE = 200;
const QUOTE_TIMEOUT_MS = 5000;
const EVENTS = ["new-message", "message-send-error", "updated-message"];

const Row = Schema.Struct({ originalROWID: Schema.Int }, Schema.Record({ key: Schema.String, value: Schema.Unknown }));
const Contacts = Schema.Struct({
  data: Schema.Array(Schema.Struct({ displayName: maybe(Schema.String), firstName: maybe(Schema.String) })),
});
const Webhook = Schema.Struct({ type: Schema.String, data: Schema.Unknown });

export const makeReceive = (
  config: BlueBubblesConfig,
  api: ServerApi,
  own: OwnMessages,
  server: ServerFeatures,
): MessageReceiveAdapter => {
  const { webhookSecret: secret, webhookUrl } = config;

  /** A reply carries only the guid of what it answers. If that cannot be read now, the core looks again later. */
  const quoteFor = ({ threadOriginatorGuid: guid, isFromMe }: Message): Effect.Effect<MessageQuote | undefined> =>
    !guid || isFromMe
      ? Effect.succeed(undefined)
      : api
          .call(
            { method: "GET", path: path`/message/${guid}`, query: { with: "attachment" }, timeoutMs: QUOTE_TIMEOUT_MS },
            Schema.Struct({ data: Message }),
          )
          .pipe(
            Effect.match({ onSuccess: ({ data }) => quoteOf(data), onFailure: () => ({ messageId: guid, text: "" }) }),
          );

  const read = (value: unknown, connectedAt: number): Effect.Effect<ReadonlyArray<InboundEvent>> =>
    Either.match(decodeQuietly(Message, value), {
      onLeft: (why) => Effect.succeed([ignoredEvent(contentKey(value), `unreadable: ${why}`)]),
      onRight: (message) =>
        Effect.map(quoteFor(message), (quote) => [
          ...evidenceIn(message),
          own.flagEcho(toEvent(message, quote, config, connectedAt)),
        ]),
    });

  /**
   * A row is written before it is linked to its chat, and until then the server leaves it out. So the cursor pauses
   * once before the missing row ids. A deleted row leaves a gap for good.
   */
  let waitedFor = 0;
  const lastWhole = (after: number, rows: ReadonlyArray<typeof Row.Type>): number => {
    const ids = [after, ...rows.map((row) => row.originalROWID)].sort((a, b) => a - b);
    const newest = ids.at(-1) ?? after;
    const beforeGap = ids.find((id, index) => id >= waitedFor && (ids[index + 1] ?? id) > id + 1);
    waitedFor = Math.max(waitedFor, newest);
    return beforeGap ?? newest;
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
      if (offset === 0) reached = { ...from, row: lastWhole(from.row, rows) };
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
    fetchName: ({ id }) =>
      Effect.map(
        api.call({ method: "POST", path: "/contact/query", body: { json: { addresses: [id] } } }, Contacts),
        ({ data: [contact] }) => contact?.displayName || contact?.firstName,
      ),
    source: Effect.fnUntraced(function* (context) {
      const [newest] = yield* api.query({ sort: "DESC", limit: 1 }, Row);
      let position = yield* AppleMessages.resume(context, newest?.originalROWID ?? 0);
      yield* register;
      const pollChanges = makeChangePoller(api, config, context, position.connectedAt);
      while (true) {
        // These come first, so that what was missed is answered from the corrected transcript.
        if (server.edits) yield* pollChanges;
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
          if (body.type === "updated-message") {
            const changes = Either.match(decodeQuietly(Message, body.data), {
              onLeft: () => [],
              onRight: (it) => changesIn(it, config),
            });
            return yield* Effect.as(receiver.accept(changes), {});
          }
          const other = ignoredEvent(contentKey(body), "a kind of event that starts nothing");
          yield* receiver.accept(EVENTS.includes(body.type) ? yield* read(body.data, 0) : [other]);
          return {};
        })),
  };
};
