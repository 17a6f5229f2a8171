import * as Arr from "effect/Array";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as ExecutionStrategy from "effect/ExecutionStrategy";
import * as Exit from "effect/Exit";
import * as Schema from "effect/Schema";
import * as Scope from "effect/Scope";
import {
  type AdapterError,
  type Connection,
  type DeliveryError,
  type EchoLookup,
  isFinal,
  notSent,
  parseJson,
  type SocketsService,
  type SourceContext,
} from "../../sdk/index.js";
import type { Auth } from "./auth.js";
import { loginName, type TwitchConfig, WHISPER_SCOPES } from "./config.js";
import type { Helix } from "./helix.js";
import { fromWhisper, toDeletion, toEvent } from "./inbound.js";

/** Twitch's terms ask for this of every running application. */
const VALIDATE_EVERY = "1 hour";
const NORMAL_CLOSURE = 1000;
const MESSAGES = "channel.chat.message";
const DELETIONS = "channel.chat.message_delete";
const WHISPERS = "user.whisper.message";

const Frame = Schema.Struct({
  metadata: Schema.Struct({ message_id: Schema.String, message_type: Schema.String }),
  payload: Schema.Struct({
    session: Schema.optional(
      Schema.Struct({ id: Schema.String, reconnect_url: Schema.optional(Schema.NullOr(Schema.String)) }),
    ),
    subscription: Schema.optional(
      Schema.Struct({ type: Schema.optional(Schema.String), status: Schema.optional(Schema.String) }),
    ),
    event: Schema.optional(Schema.Unknown),
  }),
});
type Frame = typeof Frame.Type;
const isFrame = Schema.is(Frame);

interface Session {
  readonly id: string;
  readonly connection: Connection;
  readonly scope: Scope.CloseableScope;
}

export interface EventSub {
  readonly config: TwitchConfig;
  readonly sockets: SocketsService;
  readonly auth: Auth;
  readonly helix: Helix;
  readonly echoes: EchoLookup;
}

const nextFrame = Effect.fnUntraced(function* (connection: Connection): Effect.fn.Return<Frame, DeliveryError> {
  while (true) {
    const frame = parseJson(yield* Effect.mapError(connection.receive, ({ message }) => notSent("transient", message)));
    if (isFrame(frame)) return frame;
  }
});

const open = Effect.fnUntraced(function* (
  sockets: SocketsService,
  url: string,
): Effect.fn.Return<Session, DeliveryError, Scope.Scope> {
  const scope = yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.sequential);
  const connection = yield* Scope.extend(sockets.webSocket({ url }), scope);
  const { session } = (yield* nextFrame(connection)).payload;
  return session ? { id: session.id, connection, scope } : yield* notSent("transient", "Twitch sent no welcome");
});

/** A channel that is gone or has banned the bot must not silence the others. */
const join = Effect.fnUntraced(function* (
  { config, auth, helix }: EventSub,
  sessionId: string,
): Effect.fn.Return<void, DeliveryError> {
  const channels = Arr.dedupe(config.channels.flatMap((name) => loginName(name) ?? []));
  const subscribe = (channel: string): Effect.Effect<void, DeliveryError> =>
    Effect.tapError(helix.subscribe(channel, sessionId, MESSAGES), ({ message }) =>
      Effect.logWarning(`Twitch channel ${channel} was not joined: ${message}`),
    );
  const [failures, joined] = yield* Effect.partition(channels, subscribe, { concurrency: 8 });
  const passing = failures.find((failure) => !isFinal(failure));
  const fatal = passing ?? (joined.length === 0 ? failures[0] : undefined);
  if (fatal) return yield* fatal;
  const { scopes } = yield* auth.user;
  if (WHISPER_SCOPES.some((scope) => scopes.includes(scope))) {
    yield* Effect.catchIf(helix.subscribe(undefined, sessionId, WHISPERS), isFinal, ({ message }) =>
      Effect.logWarning(`Whispers will not be received: ${message}`),
    );
  }
  // These come last and may fail, because a socket takes only 300 subscriptions.
  yield* Effect.forEach(channels, (channel) => Effect.ignore(helix.subscribe(channel, sessionId, DELETIONS)), {
    concurrency: 8,
  });
});

export const listen = (eventSub: EventSub, context: SourceContext): Effect.Effect<never, AdapterError, Scope.Scope> => {
  const { config, sockets, auth, echoes } = eventSub;

  const handle = Effect.fnUntraced(function* ({ metadata, payload }: Frame): Effect.fn.Return<void, AdapterError> {
    yield* context.alive;
    if (metadata.message_type === "revocation") {
      const status = payload.subscription?.status;
      return yield* notSent(
        status === "authorization_revoked" ? "auth" : "transient",
        `Twitch ended a subscription: ${status}`,
      );
    }
    if (metadata.message_type !== "notification") return;
    if (payload.subscription?.type === DELETIONS)
      return yield* Effect.asVoid(context.accept([toDeletion(metadata.message_id, payload.event)]));
    const read = payload.subscription?.type === WHISPERS ? fromWhisper : toEvent;
    const event = read(metadata.message_id, payload.event, yield* auth.user);
    if (event.kind === "message" && event.message.sender.isSelf) {
      const { id, target, text, quote } = event.message;
      // Twitch starts a reply with the name of whoever it answers.
      const words = quote ? text.replace(/^@\S+ /, "") : text;
      echoes.see(target.id, { id, text: words, timestamp: yield* Clock.currentTimeMillis, hasFile: false });
    }
    yield* context.accept([event]);
  });

  /** Subscriptions move with the session, and events reach the old socket until the new one is welcomed. */
  const move = Effect.fnUntraced(function* (
    old: Session,
    url: string,
  ): Effect.fn.Return<Session, AdapterError, Scope.Scope> {
    const next = yield* open(sockets, url);
    yield* old.connection.close(NORMAL_CLOSURE);
    while (true) {
      const frame = yield* Effect.option(nextFrame(old.connection));
      if (frame._tag === "None") return yield* Effect.as(Scope.close(old.scope, Exit.void), next);
      yield* handle(frame.value);
    }
  });

  const read = Effect.gen(function* () {
    let session = yield* open(sockets, config.socketUrl);
    yield* join(eventSub, session.id);
    yield* context.ready;
    while (true) {
      const frame = yield* nextFrame(session.connection);
      const url = frame.payload.session?.reconnect_url;
      yield* handle(frame);
      if (url) session = yield* move(session, url);
    }
  });
  const stayValid = Effect.catchIf(auth.validate, ({ kind }) => kind !== "auth", Effect.succeed).pipe(
    Effect.delay(VALIDATE_EVERY),
    Effect.forever,
  );
  return Effect.raceFirst(read, stayValid);
};
