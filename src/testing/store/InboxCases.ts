import type { InboxRecord } from "../../domain/inbox/InboxRecord.js";
import type { Arrival } from "../../services/ports/store/Inbox.js";
import { assertSame, ids, outcome, type StoreCases } from "./Case.js";
import { anEvent, laneOf, revised, running } from "./Records.js";

const arrivals = (records: ReadonlyArray<InboxRecord>): Array<Arrival> => records.map((record) => ({ record }));

export const inboxCases: StoreCases = {
  *"skips a duplicate event of the same account and identity"({ inbox }) {
    const [first, repeat] = [anEvent({ key: "k" }), anEvent({ key: "k" })];
    const others = [anEvent({ key: "k", identity: "qa:other" }), anEvent({ key: "k", accountId: "other" })];
    assertSame(yield* inbox.record(arrivals([first, repeat, ...others]), []), [first, undefined, ...others]);
    assertSame(yield* inbox.record(arrivals([anEvent({ key: "k" })]), []), [undefined]);
    assertSame([yield* inbox.findByKey("main", "qa:bot", "k"), yield* inbox.get(repeat.id)], [first, undefined]);
  },

  *"updates an event only from its stored version"({ inbox }) {
    const event = anEvent();
    yield* inbox.record(arrivals([event]), []);
    yield* inbox.update(event, running(event), []);
    assertSame(yield* outcome(inbox.update(event, revised(event, { status: "done" }), [])), "UpdateEvent");
    assertSame(yield* inbox.get(event.id), running(event));
  },

  *"stores an event as claimed only when its queue is empty"({ inbox }) {
    for (const [from, status] of [
      ["ada", "running"],
      ["ada", "pending"],
      ["bob", "running"],
    ]) {
      const record = anEvent({ from });
      const [stored] = yield* inbox.record([{ record, claimed: running(record) }], []);
      assertSame([stored?.status, yield* inbox.get(record.id)], [status, stored]);
    }
  },

  *"queues thousands of events from one commit in their order"({ inbox }) {
    const events = Array.from({ length: 3000 }, () => anEvent()).reverse();
    assertSame(ids(yield* inbox.record(arrivals(events), [])), ids(events));
    assertSame(ids(yield* inbox.waiting("main", laneOf("ada"), 10)), ids(events.slice(0, 10)));
  },

  *"lists the accounts and conversations that have queued events"({ inbox }) {
    const idle = [anEvent({ from: "cy", status: "done" }), anEvent({ accountId: "idle", status: "context" })];
    yield* inbox.record(arrivals([anEvent({ from: "bob" }), anEvent(), anEvent(), ...idle]), []);
    assertSame(yield* inbox.accountsWithWork, ["main"]);
    assertSame(yield* inbox.conversationsWithWork("main", "", 9), [laneOf("ada"), laneOf("bob")]);
    assertSame(yield* inbox.conversationsWithWork("main", laneOf("ada"), 9), [laneOf("bob")]);
  },

  *"finds a /stop behind other queued events"({ inbox }) {
    const stop = anEvent({ command: "stop" });
    yield* inbox.record(arrivals([anEvent({ command: "stop", status: "done" }), anEvent(), stop]), []);
    assertSame(yield* inbox.pendingStop("main", laneOf("ada")), stop);
    assertSame(yield* inbox.pendingStop("main", laneOf("bob")), undefined);
  },

  *"finds events by message id, and amendments behind other queued events, if it offers to"({ inbox }) {
    const [message, other] = [anEvent({ messageId: "m" }), anEvent({ messageId: "m", accountId: "other" })];
    const deletion = anEvent({ messageId: "m", message: undefined, amendment: { type: "deletion" } });
    yield* inbox.record(arrivals([message, other, anEvent({ messageId: "n" }), deletion]), []);
    assertSame(yield* inbox.pendingStop("main", laneOf("ada")), undefined);
    if (inbox.findByMessageId) assertSame(ids(yield* inbox.findByMessageId("main", "m")), ids([message, deletion]));
    if (inbox.pendingAmendments) assertSame(yield* inbox.pendingAmendments("main", laneOf("ada")), [deletion]);
  },

  *"finds the last events in a range of keys"({ inbox }) {
    const events = ["c:4", "c:1", "c:3", "c:2", "d:1"].map((key) => anEvent({ key, messageId: key }));
    yield* inbox.record(arrivals(events), []);
    if (inbox.findByKeyRange === undefined) return;
    const found = yield* inbox.findByKeyRange("main", events[0]?.identity ?? "", { from: "c:", to: "c:3", limit: 2 });
    assertSame(
      found.map(({ key }) => key),
      ["c:2", "c:3"],
    );
  },

  *"consumes a conversation's history up to an event"({ inbox, values }) {
    const context = (from?: string): InboxRecord => anEvent({ from, status: "context" });
    const [elsewhere, a, b, c] = [context("bob"), context(), context(), context()];
    yield* inbox.record(arrivals([elsewhere, a, b, c]), []);
    assertSame(yield* inbox.history("main", laneOf("ada"), 2), [b, c]);
    yield* values.commit([{ _tag: "ConsumeHistory", through: revised(b, { status: "dropped" }) }]);
    assertSame(yield* inbox.history("main", laneOf("ada"), 9), [c]);
    assertSame(yield* inbox.history("main", laneOf("bob"), 9), [elsewhere]);
  },
};
