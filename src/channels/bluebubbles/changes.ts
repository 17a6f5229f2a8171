// An edit or an unsending changes a row that has been read already, so polling by row id does not show it.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { AdapterError, AppleMessages, InboundEvent, Receiver } from "../../sdk/index.js";
import type { ServerApi } from "./api.js";
import { changesIn, Message } from "./inbound.js";

const PAGE = 200;
/** Messages allows an edit for 15 minutes. The rest is for clocks that differ. */
const EDITABLE_MS = 60 * 60_000;
/** The first poll covers any downtime, as far back as the default retention. */
const LOOK_BACK_MS = 14 * 24 * 60 * 60_000;
const CHANGED = [
  { statement: "(message.date_edited > :never OR message.date_retracted > :never)", args: { never: 0 } },
];

const decodeMessage = Schema.decodeUnknownOption(Message);

/** Makes an effect that stores the changes since it last ran. The columns exist from macOS 13 on. */
export const makeChangePoller = (
  api: ServerApi,
  config: AppleMessages.Config,
  receiver: Receiver,
  connectedAt: number,
): Effect.Effect<void, AdapterError> => {
  let polledAt: number | undefined;
  let stored = new Set<string>();
  return Effect.gen(function* () {
    const now = yield* Clock.currentTimeMillis;
    const after = Math.max(connectedAt, polledAt === undefined ? now - LOOK_BACK_MS : polledAt - EDITABLE_MS);
    const listed = new Set<string>();
    for (let offset = 0, full = true; full; offset += PAGE) {
      const rows = yield* api.query({ where: CHANGED, after, sort: "ASC", offset, limit: PAGE }, Schema.Unknown);
      const events = rows.flatMap((row): ReadonlyArray<InboundEvent> => {
        const message = decodeMessage(row);
        return message._tag === "Some" ? changesIn(message.value, config) : [];
      });
      const fresh = events.filter(({ key }) => !stored.has(key));
      if (fresh.length > 0) yield* receiver.accept(fresh);
      for (const { key } of events) listed.add(key);
      full = rows.length === PAGE;
    }
    [polledAt, stored] = [now, listed];
  });
};
