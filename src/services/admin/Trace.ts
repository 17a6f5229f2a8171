import * as Effect from "effect/Effect";
import { journalHistory } from "../../domain/admin/JournalHistory.js";
import type { Trace } from "../../domain/admin/Requests.js";
import type { Stories, Story } from "../../domain/admin/Results.js";
import type { History } from "../../domain/History.js";
import type { InboxRecord } from "../../domain/inbox/InboxRecord.js";
import type { DurableSendIntent } from "../../domain/intent/Intent.js";
import { NotFound } from "../../domain/intent/SendRequest.js";
import { skipUnreadable } from "../ports/store/StoreError.js";
import { type AdminEffect, type AdminReturn, accountFilter, requireQueries } from "./AdminContext.js";
import { describeWithAnswers } from "./Answers.js";
import { findEvent, findIntent } from "./Search.js";
import { intentsOfMessage } from "./SentMessages.js";
import { describeIntents } from "./WaitingFor.js";

type Intent = DurableSendIntent;

const MAX_STORIES = 10;
const MAX_INTENTS = 256;
const MERGED = /^merged into (\w+)$/;
const WAYBILL_ID = /^(in|out)_[0-9a-z]{24}/;

/** An attempt in flight is stored only as the status. It enters the history once its request has ended. */
const historyOf = ({ trail, status, updatedAt, cursor, deadline }: Intent): History =>
  status === "sending" ? [...trail, { at: updatedAt, event: "attempt", part: cursor, until: deadline }] : trail;

const STRAY = { event: "stray draft", detail: "it may be in the chat, and could not be found to be removed" };

const turnStart = (trail: History): number =>
  Math.max(
    0,
    trail.findLastIndex(({ event }) => event === "claimed"),
  ) + 1;

const eventHistoryOf = ({ trail, live, journal }: InboxRecord, bodies: boolean): History => [
  // The sort by time keeps this order within a millisecond, so the steps go between the turn's start and its end.
  ...trail.slice(0, turnStart(trail)),
  ...journalHistory(journal, bodies),
  ...trail.slice(turnStart(trail)),
  ...(live?.strays ?? []).map((at) => ({ at, ...STRAY })),
];

const eventIfAny = (id: string | undefined): AdminEffect<ReadonlyArray<InboxRecord>> =>
  id === undefined ? Effect.succeed([]) : Effect.map(findEvent(id), (found) => (found ? [found] : []));

const storyAround = Effect.fnUntraced(function* (start: Intent | InboxRecord, bodies = false): AdminReturn<Story> {
  const own = "batch" in start ? yield* eventIfAny(start.eventId) : [start];
  const events = [...own, ...(yield* eventIfAny(MERGED.exec(own[0]?.reason ?? "")?.[1]))];
  const answers = events.flatMap(({ intentIds = [] }) => intentIds).slice(-MAX_INTENTS);
  const head = "batch" in start && start.step ? yield* findIntent(start.step.of) : start;
  const chain = head && "batch" in head && head.chain ? [head.id, ...head.chain.steps.map(({ id }) => id)] : [];
  // A quarantined answer is left out, so that the rest of the story can still be read.
  const found = yield* Effect.forEach(new Set([...chain, ...[start.id, ...answers].sort()]), (id) =>
    skipUnreadable(findIntent(id)),
  );
  const intents = found.filter((intent) => intent !== undefined);
  const timeline = [
    ...events.flatMap((record) => eventHistoryOf(record, bodies).map((entry) => ({ of: record.id, ...entry }))),
    ...intents.flatMap((intent) => historyOf(intent).map((entry) => ({ of: intent.id, ...entry }))),
  ];
  return {
    events: yield* describeWithAnswers(events, bodies),
    intents: yield* describeIntents(intents, bodies),
    timeline: timeline.sort((a, b) => a.at - b.at),
  };
});

const byPlatformId = Effect.fnUntraced(function* ({
  id,
  account,
  to,
}: typeof Trace.Type): AdminReturn<ReadonlyArray<Intent | InboxRecord>> {
  const sent = yield* intentsOfMessage({ platformMessageId: id, accountId: account, targetId: to });
  const filter = { accounts: yield* accountFilter(account), to };
  return [...sent, ...(yield* (yield* requireQueries).findEventsByMessageId(id, filter, MAX_STORIES + 1))];
});

export const trace = Effect.fnUntraced(function* (request: typeof Trace.Type): AdminReturn<Stories> {
  const { id, bodies } = request;
  const own = (yield* findIntent(id)) ?? (yield* findEvent(id));
  const starts = own ? [own] : WAYBILL_ID.test(id) ? [] : yield* byPlatformId(request);
  if (starts.length === 0) {
    const message = `No intent, inbound event or platform message has the id "${id.slice(0, 100)}". It may have been pruned.`;
    return yield* new NotFound({ message });
  }
  const stories = yield* Effect.forEach(starts.slice(-MAX_STORIES), (start) => storyAround(start, bodies));
  return { stories, more: starts.length > MAX_STORIES || undefined };
});
