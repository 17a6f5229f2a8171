import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { type History, HistoryEntry } from "../../../../domain/History.js";
import type { InboxRecord } from "../../../../domain/inbox/InboxRecord.js";
import type { DurableSendIntent } from "../../../../domain/intent/Intent.js";
import { Id, Text } from "../../../../domain/settings/Setting.js";
import { intentsBehind } from "../../../../services/admin/SentMessages.js";
import { Inbox } from "../../../../services/ports/store/Inbox.js";
import { IntentStore } from "../../../../services/ports/store/IntentStore.js";
import type { StoreError } from "../../../../services/ports/store/StoreError.js";
import { ID_PREFIX } from "../../../storage/queries/Paging.js";
import { type Filter, findEventsByMessageId, intentsById } from "../../../storage/queries/Search.js";
import { ApiError, type ApiServices, operation } from "../Operation.js";
import { Bodies } from "./Shared.js";
import { detailOf, EventView, eventViewOf, IntentDetail } from "./Views.js";

type Intent = DurableSendIntent;
type Read<A> = Effect.Effect<A, StoreError, ApiServices>;

export const Story = Schema.Struct({
  events: Schema.Array(EventView),
  intents: Schema.Array(IntentDetail),
  /** Every step of those records, in order. `of` is the record's id. */
  timeline: Schema.Array(Schema.Struct({ of: Schema.String, ...HistoryEntry.fields })),
}).annotations({ identifier: "Story" });
export type Story = typeof Story.Type;

const MAX_STORIES = 10;
const MAX_INTENTS = 256;
const MERGED = /^merged into (\w+)$/;
const OWN_ID = new RegExp(`^(${Object.values(ID_PREFIX).join("|")})[0-9a-z]{24}`);

/** A claim is stored as a status, and enters the trail only once its request is over. */
const trailOf = ({ trail, status, updatedAt, cursor, deadline }: Intent): History =>
  status === "sending" ? [...trail, { at: updatedAt, event: "attempt", part: cursor, until: deadline }] : trail;

const storyAround = (start: Intent | InboxRecord, bodies: boolean | undefined): Read<Story> =>
  Effect.gen(function* () {
    const inbox = yield* Inbox;
    const eventOf = (id: string | undefined): Read<ReadonlyArray<InboxRecord>> =>
      id === undefined ? Effect.succeed([]) : Effect.map(inbox.get(id), (found) => (found ? [found] : []));
    const own = "batch" in start ? yield* eventOf(start.eventId) : [start];
    const events = [...own, ...(yield* eventOf(MERGED.exec(own[0]?.reason ?? "")?.[1]))];
    const answers = events.flatMap(({ intentIds = [] }) => intentIds).slice(-MAX_INTENTS);
    const intents = yield* intentsById([...new Set([start.id, ...answers])]);
    const timeline = [
      ...events.flatMap(({ id, trail }) => trail.map((entry) => ({ of: id, ...entry }))),
      ...intents.flatMap((intent) => trailOf(intent).map((entry) => ({ of: intent.id, ...entry }))),
    ];
    return {
      events: events.map((record) => eventViewOf(record, bodies)),
      intents: intents.map((intent) => detailOf(intent, bodies)),
      timeline: timeline.sort((a, b) => a.at - b.at),
    };
  });

const byPlatformId = (id: string, filter: Filter): Read<ReadonlyArray<Intent | InboxRecord>> =>
  Effect.gen(function* () {
    const sent = yield* intentsBehind({ platformMessageId: id, accountId: filter.account, targetId: filter.to });
    return [...sent, ...(yield* findEventsByMessageId(id, filter, MAX_STORIES))];
  });

export const trace = operation({
  name: "trace",
  summary: "The story of an intent, an inbound event or a platform's message id. One such id can have several.",
  method: "GET",
  path: "/v1/trace/:id",
  input: Schema.Struct({ id: Id, account: Schema.optional(Text), to: Schema.optional(Id), bodies: Bodies }),
  output: Schema.Struct({ stories: Schema.Array(Story) }),
  run: Effect.fnUntraced(function* ({ id, bodies, ...filter }) {
    const own = (yield* (yield* IntentStore).get(id)) ?? (yield* (yield* Inbox).get(id));
    const starts = own ? [own] : OWN_ID.test(id) ? [] : yield* byPlatformId(id, filter);
    if (starts.length === 0) {
      const message = `No intent, inbound event or platform message has the id "${id.slice(0, 100)}". It may have been pruned.`;
      return yield* new ApiError({ error: "not_found", message });
    }
    return { stories: yield* Effect.forEach(starts.slice(0, MAX_STORIES), (start) => storyAround(start, bodies)) };
  }),
});
