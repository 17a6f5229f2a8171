// Slack retries an event for only a few minutes. After a longer outage, what was missed is read from history.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import type { AdapterError, DeliveryError, InboundEvent, KeyValues, Receiver } from "../../sdk/index.js";
import type { WebApi } from "./api.js";
import { type Comparison, comparisonsOf, storedBefore } from "./gapChanges.js";
import { NextPage } from "./history.js";
import { fromPost } from "./inbound.js";
import { missedIn } from "./missed.js";
import { makeWebhookGaps, throttled, type WebhookGaps } from "./webhookGaps.js";

const KEY = "catch-up";
const LONGEST_GAP_MS = 24 * 60 * 60_000;
const SAVE_EVERY = "10 minutes";
/** Slack's own retries cover a reconnection that it asked for, if it takes no longer than this. */
const HANDOVER_MS = 30_000;
const MAX_REMEMBERED = 500;
/** Slack allows about 50 reads a minute, so further comparisons wait until the missed messages have been read. */
const COMPARED_FIRST = 30;

const Progress = Schema.Struct({
  /** Every message from before this time is stored. */
  heardUntil: Schema.Number,
  /** The conversations last heard from, for a token that may not list them. */
  conversations: Schema.Array(Schema.String),
});

const Listed = Schema.Struct({
  channels: Schema.Array(Schema.Struct({ id: Schema.String })),
  response_metadata: NextPage,
});
const LIST_SCOPES = {
  public_channel: "channels:read",
  private_channel: "groups:read",
  mpim: "mpim:read",
  im: "im:read",
};
export const CATCH_UP_SCOPES: ReadonlyArray<string> = Object.values(LIST_SCOPES);

export interface CatchUp {
  /** Notes a conversation in which an event came. */
  readonly heardFrom: (conversation: string) => void;
  /** Notes that an event could not be stored. The outage may outlast Slack's retries. */
  readonly missedOne: Effect.Effect<void>;
  /** Notes that a request from Slack has reached the webhook. */
  readonly reached: (isRetry: boolean) => Effect.Effect<void>;
  /** Notes that Slack has asked for a new connection. */
  readonly handingOver: Effect.Effect<void>;
  /** Reads what was missed, then records the account's progress for as long as it runs. Start it once connected. */
  readonly run: (receiver: Receiver, by: "socket" | "webhook") => Effect.Effect<never, AdapterError>;
}

const listConversations = Effect.fnUntraced(function* (api: WebApi): Effect.fn.Return<Array<string>, DeliveryError> {
  const types = Object.entries(LIST_SCOPES).flatMap(([type, scope]) => (api.hasScope(scope) ? type : []));
  const ids: Array<string> = [];
  if (types.length === 0) return ids;
  let cursor: string | undefined;
  do {
    const params = { types: types.join(), exclude_archived: true, limit: 200, cursor };
    // The conversations that were heard from are still read if this fails.
    const page = yield* Effect.orElseSucceed(api.call("users.conversations", params, Listed), () => undefined);
    ids.push(...(page?.channels ?? []).map(({ id }) => id));
    cursor = page?.response_metadata?.next_cursor;
  } while (cursor);
  return ids;
});

export const makeCatchUp = Effect.fnUntraced(function* (
  api: WebApi,
  state: KeyValues,
  replyInThread: boolean,
): Effect.fn.Return<CatchUp> {
  const heard = new Set<string>();
  const changed = yield* Effect.makeLatch();
  let caughtUp = false;
  let misses = 0;
  let handedOverAt = Number.NEGATIVE_INFINITY;
  let gaps: WebhookGaps | undefined;

  const progress = (heardUntil: number): typeof Progress.Type => ({
    heardUntil,
    conversations: [...heard].slice(-MAX_REMEMBERED),
  });

  const noteMiss = (): void => {
    misses++;
    caughtUp = false;
    changed.unsafeOpen();
  };

  const readMissed = Effect.fnUntraced(function* (
    reader: WebApi,
    receiver: Receiver,
    since: number,
  ): Effect.fn.Return<void, AdapterError> {
    const options = { self: receiver.identity, replyInThread };
    const store = (events: ReadonlyArray<InboundEvent>): Effect.Effect<void, AdapterError> =>
      events.length === 0 ? Effect.void : Effect.flatMap(receiver.accept(events), ({ recorded }) => recorded);
    const later: Array<Comparison> = [];
    let compared = 0;
    for (const channel of new Set([...[...heard].reverse(), ...(yield* listConversations(reader))])) {
      const recent = yield* storedBefore(receiver, channel, since);
      // These come first, so that what was missed is answered from the corrected transcript.
      for (const comparison of comparisonsOf(reader, options, channel, recent, since)) {
        if (compared++ < COMPARED_FIRST) yield* store(yield* comparison);
        else later.push(comparison);
      }
      const threads = recent.flatMap(({ target }) => target.threadId ?? []);
      const posts = yield* Effect.catchIf(
        missedIn(reader, channel, since, threads),
        ({ kind }) => kind !== "auth",
        ({ message }) => Effect.as(Effect.logWarning(`Conversation ${channel} could not be caught up: ${message}`), []),
      );
      yield* store(posts.map((post) => fromPost(channel, post, undefined, options)));
    }
    for (const comparison of later) yield* store(yield* comparison);
  });

  return {
    heardFrom: (conversation) => {
      if (!heard.delete(conversation)) changed.unsafeOpen();
      heard.add(conversation);
      const [oldest = conversation] = heard;
      if (heard.size > MAX_REMEMBERED) heard.delete(oldest);
    },
    missedOne: Effect.sync(noteMiss),
    reached: (isRetry) =>
      Effect.map(Clock.currentTimeMillis, (now) => {
        if (!gaps?.reached(now)) return;
        // A retry that ends a silence shows that the silence was an outage.
        if (isRetry) noteMiss();
        changed.unsafeOpen();
      }),
    handingOver: Effect.map(Clock.currentTimeMillis, (now) => {
      if (caughtUp) handedOverAt = now;
    }),
    run: Effect.fnUntraced(function* (receiver, by) {
      const startedAt = yield* Clock.currentTimeMillis;
      const stored = yield* state.get(KEY, Progress);
      for (const conversation of stored?.conversations ?? []) heard.add(conversation);
      // A first connection reads nothing: older messages start no turns.
      let heardUntil = stored?.heardUntil ?? startedAt;
      caughtUp = stored === undefined || startedAt - handedOverAt <= HANDOVER_MS;
      gaps = by === "webhook" ? makeWebhookGaps(startedAt) : undefined;
      while (true) {
        const now = yield* Clock.currentTimeMillis;
        if (!caughtUp || gaps?.isCheckDue(now)) {
          // It waits for the store first, so that an outage costs no requests to Slack.
          yield* Effect.retry(state.set(KEY, progress(heardUntil)), Schedule.spaced("5 seconds"));
          const missesBefore = misses;
          yield* readMissed(caughtUp ? throttled(api) : api, receiver, Math.max(heardUntil, now - LONGEST_GAP_MS));
          caughtUp = misses === missesBefore;
          if (caughtUp) gaps?.checked(now, yield* Clock.currentTimeMillis);
          continue;
        }
        heardUntil = Math.max(heardUntil, api.clock.before(gaps?.soundUntil() ?? now));
        yield* changed.close;
        // A write that fails only makes the next catch-up read more.
        yield* Effect.ignore(state.set(KEY, progress(heardUntil)));
        yield* Effect.timeoutOption(changed.await, SAVE_EVERY);
        yield* Effect.sleep("1 second");
      }
    }),
  };
});
