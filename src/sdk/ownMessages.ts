// For platforms with no idempotency key, where a send can be recognised only by its text and time.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { InboundEvent } from "../domain/inbox/Inbound.js";
import { type DeliveryError, notSent } from "../domain/message/Failure.js";
import type { PartReceipt } from "../domain/message/Receipt.js";
import type { KeyValues } from "../services/ports/AccountHost.js";
import type { OutboundPart, Reconciliation } from "../services/ports/Adapter.js";
import { shortKey } from "./keys.js";

/** One of the account's messages in a conversation's history. */
export interface OwnMessage {
  readonly id: string;
  readonly text: string;
  readonly timestamp: number;
  readonly hasFile: boolean;
}

export interface OwnMessages {
  /** Wraps a send and records what it posted, so a later part with the same text is not matched to it. */
  readonly track: (
    part: OutboundPart,
    send: Effect.Effect<PartReceipt, DeliveryError>,
  ) => Effect.Effect<PartReceipt, DeliveryError>;
  /** A `presence` lookup. `history` gives the account's messages in the part's conversation from a time on. */
  readonly find: (
    part: OutboundPart,
    history: (since: number) => Effect.Effect<ReadonlyArray<OwnMessage>, DeliveryError>,
  ) => Effect.Effect<Reconciliation, DeliveryError>;
  /** Sets `possibleEcho`. Give it every event in order, the account's own too. */
  readonly flagEcho: (event: InboundEvent) => InboundEvent;
}

const Sends = Schema.Array(
  Schema.Struct({ key: Schema.String, at: Schema.Number, id: Schema.optional(Schema.String) }),
);
type Sends = typeof Sends.Type;

const CLOCK_SKEW_MS = 5000;
/** A send that gave no id may show in the history this much later. */
const LATE_ROW_MS = 60_000;
const KEEP_MS = 2 * 24 * 60 * 60_000;
const MAX_SENDS = 100;
/** An echo has nearly the same timestamp as the original. A person who repeats the text comes later. */
const ECHO_WINDOW_MS = 10_000;
const MAX_SEEN = 1000;

const textKey = (conversation: string, text: string): string =>
  `own:${shortKey(JSON.stringify([conversation, text.trim()]), 32)}`;

export const makeOwnMessages = (state: KeyValues): OwnMessages => {
  const seenAt = new Map<string, number>();
  const keyOf = (part: OutboundPart): string => textKey(part.target.id, part.text);
  const sendsLike = (part: OutboundPart): Effect.Effect<Sends, DeliveryError> =>
    Effect.mapBoth(state.get(keyOf(part), Sends), {
      onFailure: ({ message }) => notSent("transient", message),
      onSuccess: (sends) => sends ?? [],
    });
  /** The message has been sent, so a store error here must not fail it. */
  const note = (part: OutboundPart, id: string | undefined): Effect.Effect<void> =>
    Effect.all([sendsLike(part), Clock.currentTimeMillis]).pipe(
      Effect.flatMap(([sends, at]) =>
        state.set(keyOf(part), [...sends, { key: part.key, at, id }].slice(-MAX_SENDS), KEEP_MS),
      ),
      Effect.ignore,
    );

  return {
    track: (part, send) =>
      Effect.suspend(() => {
        seenAt.delete(keyOf(part));
        return Effect.tap(send, (receipt) => note(part, receipt.platformMessageId));
      }),

    find: Effect.fnUntraced(function* (part, history) {
      const sends = yield* sendsLike(part);
      const noted = sends.find(({ key }) => key === part.key);
      if (noted) return { status: "sent", receipt: { platformMessageId: noted.id } };
      const since = part.firstAttemptAt - CLOCK_SKEW_MS;
      const alike = (yield* history(since)).filter(
        ({ id, text, timestamp, hasFile }) =>
          timestamp >= since &&
          text.trim() === part.text.trim() &&
          hasFile === (part.attachment !== undefined) &&
          !sends.some((send) => send.id === id),
      );
      const unnamed = sends.filter(({ id, at }) => id === undefined && at >= since - LATE_ROW_MS);
      const found = alike.toSorted((a, b) => a.timestamp - b.timestamp)[unnamed.length];
      if (found === undefined) return { status: "unresolved" };
      yield* note(part, found.id);
      return { status: "sent", receipt: { platformMessageId: found.id } };
    }),

    flagEcho: (event) => {
      if (event.kind !== "message") return event;
      const { target, text, sender, timestamp = Number.NaN } = event.message;
      const key = textKey(target.id, text);
      // The account's own copy is not flagged, so the sent-text hash stays available for the echo.
      if (sender.isSelf) {
        if (seenAt.size >= MAX_SEEN) seenAt.clear();
        seenAt.set(key, timestamp);
        return event;
      }
      const repeatedLater = timestamp - (seenAt.get(key) ?? timestamp) > ECHO_WINDOW_MS;
      return { ...event, message: { ...event.message, possibleEcho: !repeatedLater } };
    },
  };
};
