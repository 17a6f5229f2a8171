import * as Effect from "effect/Effect";
import type * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import {
  decodeWebhookBody,
  jsonSocket,
  type MessageReceiveAdapter,
  notSent,
  type Receiver,
  type SocketsService,
  type StoreError,
} from "../../sdk/index.js";
import { bearer, type Params, type WebApi } from "./api.js";
import { makeAssistant } from "./assistant.js";
import type { CatchUp } from "./catchUp.js";
import type { SlackConfig } from "./config.js";
import { Payload, toEvents } from "./inbound.js";
import { respond, toInteraction } from "./interactions.js";
import { verifySigned } from "./signature.js";

/** Gives the body of the acknowledgement, if it has one. */
type Accept = (payload: Payload, receiver: Receiver) => Effect.Effect<Params | undefined, StoreError>;

/** A button press comes as a form with its JSON in one field. */
const Posted = Schema.Union(Schema.Struct({ payload: Schema.parseJson(Payload) }), Payload);
const isPressForm = Schema.is(Schema.Struct({ payload: Payload }));

const eventsApi =
  (secret: Redacted.Redacted<string>, accept: Accept, catchUp: CatchUp): MessageReceiveAdapter["webhook"] =>
  (request, receiver) =>
    Effect.gen(function* () {
      yield* verifySigned(request, secret);
      yield* catchUp.reached(request.headers["x-slack-retry-num"] !== undefined);
      const posted = yield* decodeWebhookBody(request, Posted);
      const payload = isPressForm(posted) ? posted.payload : posted;
      if (payload.type === "url_verification") return { body: { challenge: payload.challenge } };
      // Retries are accepted like first deliveries, since the first may never have arrived.
      return { body: yield* accept(payload, receiver) };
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
            const payload = isPayload(frame.payload) ? yield* accept(frame.payload, context) : undefined;
            return yield* socket.send({ envelope_id: frame.envelope_id, payload });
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
      return yield* Effect.raceFirst(read, greeted.whenOpen(catchUp.run(context, "socket")));
    });

export const makeReceive = (
  config: SlackConfig,
  api: WebApi,
  sockets: SocketsService,
  catchUp: CatchUp,
  scope: Scope.Scope,
): MessageReceiveAdapter => {
  const { appToken, webhookSecret, replyInThread } = config;
  const assistant = makeAssistant(api, config, scope);
  const accept: Accept = (payload, receiver) => {
    const interaction = toInteraction(payload, config.token);
    if (interaction) {
      return Effect.flatMap(receiver.accept([interaction]), ({ responses }) =>
        respond(api, scope, payload, interaction, responses?.get(interaction.key)),
      );
    }
    const events = toEvents(payload, { self: receiver.identity, replyInThread });
    for (const event of events) if (event.kind === "message") catchUp.heardFrom(event.message.target.id);
    return Effect.as(
      Effect.flatMap(
        Effect.tapError(receiver.accept(events), () => catchUp.missedOne),
        () => assistant(payload, events),
      ),
      undefined,
    );
  };
  return {
    webhook: webhookSecret && eventsApi(webhookSecret, accept, catchUp),
    source: appToken
      ? socketMode(appToken, api, sockets, accept, catchUp)
      : webhookSecret && ((context) => Effect.zipRight(context.ready, catchUp.run(context, "webhook"))),
  };
};
