import * as Effect from "effect/Effect";
import type * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  decodeWebhookBody,
  jsonSocket,
  type MessageReceiveAdapter,
  notSent,
  type Receiver,
  type SocketsService,
  type StoreError,
} from "../../sdk/index.js";
import { bearer, type WebApi } from "./api.js";
import type { CatchUp } from "./catchUp.js";
import type { SlackConfig } from "./config.js";
import { Payload, toEvents } from "./inbound.js";
import { verifySigned } from "./signature.js";

type Accept = (payload: Payload, receiver: Receiver) => Effect.Effect<unknown, StoreError>;

/** A button press comes as a form with its JSON in one field. */
const Posted = Schema.Union(Schema.Struct({ payload: Schema.parseJson(Payload) }), Payload);
const isPressForm = Schema.is(Schema.Struct({ payload: Payload }));

const eventsApi =
  (secret: Redacted.Redacted<string>, accept: Accept): MessageReceiveAdapter["webhook"] =>
  (request, receiver) =>
    Effect.gen(function* () {
      yield* verifySigned(request, secret);
      const posted = yield* decodeWebhookBody(request, Posted);
      const payload = isPressForm(posted) ? posted.payload : posted;
      if (payload.type === "url_verification") return { body: { challenge: payload.challenge } };
      // Retries are accepted like first deliveries, since the first may never have arrived.
      yield* accept(payload, receiver);
      return {};
    });

/** Slack's own SDK gives a connection up after this long without a ping. */
const SILENCE_TIMEOUT_MS = 30_000;

const Link = Schema.Struct({ url: Schema.String });
const isEnvelope = Schema.is(Schema.Struct({ envelope_id: Schema.String, payload: Schema.optional(Schema.Unknown) }));
const isPayload = Schema.is(Payload);
const isNotice = Schema.is(Schema.Struct({ type: Schema.String, reason: Schema.optional(Schema.String) }));

const socketMode =
  (
    appToken: Redacted.Redacted<string>,
    api: WebApi,
    sockets: SocketsService,
    accept: Accept,
    catchUp: CatchUp,
  ): MessageReceiveAdapter["source"] =>
  (context) =>
    Effect.gen(function* () {
      const { url } = yield* api.call("apps.connections.open", {}, Link, { headers: bearer(appToken) });
      const socket = jsonSocket(yield* sockets.webSocket({ url, silenceTimeoutMs: SILENCE_TIMEOUT_MS }));
      const greeted = yield* Effect.makeLatch();
      const read = socket.run((frame) =>
        Effect.gen(function* () {
          if (isEnvelope(frame)) {
            if (isPayload(frame.payload)) yield* accept(frame.payload, context);
            return yield* socket.send({ envelope_id: frame.envelope_id });
          }
          if (!isNotice(frame)) return;
          if (frame.type === "hello") return yield* Effect.zipRight(context.ready, greeted.open);
          if (frame.type !== "disconnect") return;
          const off = frame.reason === "link_disabled";
          if (!off) yield* catchUp.handingOver;
          yield* notSent(
            "transient",
            off ? "Socket Mode is off in the app's settings" : "Slack asked for a new connection",
          );
        }),
      );
      return yield* Effect.raceFirst(read, greeted.whenOpen(catchUp.run(context)));
    });

export const makeReceive = (
  { appToken, webhookSecret, replyInThread }: SlackConfig,
  api: WebApi,
  sockets: SocketsService,
  catchUp: CatchUp,
): MessageReceiveAdapter => {
  const accept: Accept = (payload, receiver) => {
    const events = toEvents(payload, { self: receiver.identity, replyInThread });
    for (const event of events) if (event.kind === "message") catchUp.heardFrom(event.message.target.id);
    return receiver.accept(events);
  };
  return {
    webhook: webhookSecret && eventsApi(webhookSecret, accept),
    source: appToken
      ? socketMode(appToken, api, sockets, accept, catchUp)
      : webhookSecret && ((context) => Effect.zipRight(context.ready, catchUp.run(context))),
  };
};
