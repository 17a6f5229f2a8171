import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import type { InboundMessage } from "../../domain/inbox/Inbound.js";
import type { ChannelMessage } from "../../domain/message/Message.js";
import { MessageOrigin } from "../../domain/message/Origin.js";
import { ReceiptStore } from "../ports/store/ReceiptStore.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { isolate } from "../runtime/Isolate.js";
import type { Account } from "./Account.js";

export interface OriginCodecService {
  /** Returns platform metadata that carries the origin, or undefined if the channel has none. */
  readonly encode: (account: Account, origin: MessageOrigin) => unknown;
  readonly decode: (account: Account, message: InboundMessage) => Effect.Effect<MessageOrigin | undefined, StoreError>;
  /** Wraps the sending of a message that has an origin, from when it is marked `sending` until its receipt is stored. */
  readonly whileSending: <A, E>(message: ChannelMessage, sending: Effect.Effect<A, E>) => Effect.Effect<A, E>;
}

const decodeOrigin = Schema.decodeUnknownOption(MessageOrigin);

const native: OriginCodecService = {
  encode: ({ adapter }, origin) => adapter.origin?.encode(origin),
  decode: ({ adapter }, { metadata }) =>
    Effect.sync(() =>
      metadata === undefined ? undefined : Option.getOrUndefined(decodeOrigin(adapter.origin?.decode(metadata))),
    ),
  whileSending: (_message, sending) => sending,
};

const ECHO_WAIT_MS = 2000;
const ECHO_POLL_MS = 20;

const registry: Effect.Effect<OriginCodecService, never, ReceiptStore> = Effect.map(ReceiptStore, (receipts) => {
  const inFlight = new Set<ChannelMessage>();
  return {
    encode: () => undefined,
    whileSending: (message, sending) =>
      Effect.acquireUseRelease(
        Effect.sync(() => inFlight.add(message)),
        () => sending,
        () => Effect.sync(() => inFlight.delete(message)),
      ),
    decode: Effect.fnUntraced(function* ({ channel, now }, { id, target }) {
      // An echo can arrive before the receipt with its message id is stored.
      const giveUpAt = now() + ECHO_WAIT_MS;
      const couldBeIt = (sent: ChannelMessage): boolean => sent.channel === channel && sent.target.id === target.id;
      while (now() < giveUpAt && [...inFlight].some(couldBeIt)) yield* Effect.sleep(ECHO_POLL_MS);
      const found = yield* receipts.find({ platformMessageId: id, channel, targetId: target.id });
      return found.find((entry) => entry.origin !== undefined)?.origin;
    }),
  };
});

/** Carries a message's origin to whoever receives it, and never in its visible text. */
export class OriginCodec extends Context.Tag("waybill/OriginCodec")<OriginCodec, OriginCodecService>() {
  /** In the platform's own metadata, which other gateways can read too. */
  static readonly native: Layer.Layer<OriginCodec> = Layer.succeed(OriginCodec, native);
  /** By receipt, which covers every account that shares this store. */
  static readonly registry: Layer.Layer<OriginCodec, never, ReceiptStore> = Layer.effect(OriginCodec, registry);
}

/** Native where the channel has metadata, and the registry elsewhere. */
export const makeOriginCodec: Effect.Effect<OriginCodecService, never, ReceiptStore> = Effect.map(
  registry,
  (stored) => ({
    ...stored,
    encode: native.encode,
    decode: (account, message) =>
      Effect.flatMap(native.decode(account, message), (origin) =>
        origin ? Effect.succeed(origin) : stored.decode(account, message),
      ),
  }),
);

/** `decode` may be the user's code, and it calls the adapter's. */
export const isolatedCodec = (codec: OriginCodecService): OriginCodecService => ({
  ...codec,
  decode: (account, message) => isolate(() => codec.decode(account, message)),
});
