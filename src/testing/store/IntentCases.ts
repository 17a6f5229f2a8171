import * as Effect from "effect/Effect";
import { gatewayFailureOrigin } from "../../domain/message/Origin.js";
import type { ReceiptEntry } from "../../services/ports/store/Change.js";
import { assertSame, concurrently, ids, keysIn, outcome, put, type StoreCases } from "./Case.js";
import { anIntent, laneOf, revised, sending } from "./Records.js";

const RECEIPT: ReceiptEntry = {
  platformMessageId: "7",
  channel: "qa",
  accountId: "main",
  targetId: "a",
  intentId: "out_1",
  index: 0,
};

export const intentCases: StoreCases = {
  *"stores an intent, and finds it by id and by idempotency key"({ intents }) {
    const intent = anIntent({ idempotencyKey: "once" });
    assertSame(yield* intents.insert(intent, undefined, []), intent);
    assertSame([yield* intents.get(intent.id), yield* intents.findByKey("once")], [intent, intent]);
    assertSame([yield* intents.get("absent"), yield* intents.findByKey("absent")], [undefined, undefined]);
  },

  *"accepts only one of two updates from the same version"({ intents }) {
    const first = anIntent();
    yield* intents.insert(first, undefined, []);
    const rivals = [
      { ...sending(first), batch: { ...first.batch, atomicity: "best_effort_parts" as const } },
      revised(first, { status: "cancelled" }),
    ];
    const outcomes = yield* concurrently(rivals.map((after) => outcome(intents.update(first, after, []))));
    assertSame(outcomes.toSorted(), ["UpdateIntent", "ok"]);
    assertSame(yield* intents.get(first.id), rivals[outcomes.indexOf("ok")]);
  },

  *"accepts only one use of an idempotency key"({ intents, values }) {
    const names = ["a", "b"];
    const uses = names.map((name) => intents.insert(anIntent({ idempotencyKey: "k" }), undefined, [put(name)]));
    const outcomes = yield* concurrently(uses.map(outcome));
    assertSame(outcomes.toSorted(), ["InsertIntent", "ok"]);
    assertSame(yield* keysIn(values), [names[outcomes.indexOf("ok")]]);
  },

  *"refuses an idempotency key only once its first use can be read"({ intents }) {
    const use = Effect.suspend(() => outcome(intents.insert(anIntent({ idempotencyKey: "k" }), undefined, [])));
    const found = yield* concurrently([1, 2].map(() => Effect.zipRight(use, intents.findByKey("k"))));
    assertSame(
      found.map((intent) => intent?.idempotencyKey),
      ["k", "k"],
    );
  },

  *"applies none of a commit when its last change conflicts"({ intents, values }) {
    const [stored, added] = [anIntent(), anIntent()];
    yield* intents.insert(stored, undefined, []);
    const stale = { _tag: "UpdateIntent", before: sending(stored), after: sending(sending(stored)) } as const;
    const write = intents.insert(added, undefined, [put("a"), stale]);
    assertSame(yield* outcome(write), "UpdateIntent");
    assertSame([yield* intents.get(added.id), yield* intents.get(stored.id)], [undefined, stored]);
    assertSame(yield* keysIn(values), []);
  },

  *"stores an intent as claimed only when its queue is empty"({ intents }) {
    for (const [to, status] of [
      ["ada", "sending"],
      ["ada", "pending"],
      ["bob", "sending"],
    ]) {
      const intent = anIntent({ to });
      const stored = yield* intents.insert(intent, sending(intent), []);
      assertSame([stored.status, yield* intents.get(intent.id)], [status, stored]);
    }
  },

  *"queues intents in the order of their commits, whatever their ids"({ intents }) {
    const [c, b, a] = [anIntent(), anIntent(), anIntent()];
    for (const intent of [a, b, c]) yield* intents.insert(intent, undefined, []);
    yield* intents.update(a, sending(a), []);
    assertSame(ids(yield* intents.waiting("main", laneOf("ada"), 9)), ids([a, b, c]));
    assertSame(ids(yield* intents.waiting("main", laneOf("ada"), 2)), ids([a, b]));
    assertSame(yield* intents.waiting("other", laneOf("ada"), 9), []);
  },

  *"puts an intent that rejoins its queue at the back"({ intents }) {
    const [failed, waiting] = [anIntent({ status: "failed" }), anIntent()];
    for (const intent of [failed, waiting]) yield* intents.insert(intent, undefined, []);
    yield* intents.update(failed, revised(failed, { status: "pending" }), []);
    assertSame(ids(yield* intents.waiting("main", laneOf("ada"), 9)), ids([waiting, failed]));
  },

  *"pages through the conversations that have queued intents"({ intents }) {
    const names = ["-z", "B", "_", "a", "a b", "ab", "é", "日本"];
    const queued = [...names, ...names].reverse().map((to) => anIntent({ to }));
    const idle = [anIntent({ accountId: "idle", status: "sent" }), anIntent({ accountId: "idle", sendAt: 2000 })];
    yield* concurrently([...queued, ...idle].map((intent) => intents.insert(intent, undefined, [])));
    const lanes = names.map(laneOf).sort();
    assertSame(yield* intents.accountsWithWork, ["main"]);
    assertSame(yield* intents.conversationsWithWork("main", "", 3), lanes.slice(0, 3));
    assertSame(yield* intents.conversationsWithWork("main", lanes[2] ?? "", 100), lanes.slice(3));
  },

  *"finds intents that are due, and leaves held ones out"({ intents }) {
    const [expiring, scheduled, held] = [anIntent(), anIntent({ sendAt: 1999.5 }), anIntent()];
    for (const intent of [expiring, scheduled, held]) yield* intents.insert(intent, undefined, []);
    yield* intents.update(held, revised(held, { held: true }), []);
    assertSame(yield* intents.due(1999, 10), []);
    assertSame(ids(yield* intents.due(9000, 10)), ids([scheduled, expiring]));
    assertSame(ids(yield* intents.due(9000, 1)), ids([scheduled]));
    assertSame(ids(yield* intents.waiting("main", laneOf("ada"), 10)), ids([expiring]));
  },

  *"records a receipt once, with its origin, and filters receipts"({ receipts, values }) {
    const other = { ...RECEIPT, targetId: "b", intentId: "out_2", origin: gatewayFailureOrigin("missing_api_key") };
    yield* values.commit([RECEIPT, RECEIPT, other].map(receipts.record));
    assertSame(yield* receipts.find({ platformMessageId: "7" }), [other, RECEIPT]);
    assertSame(yield* receipts.find({ platformMessageId: "7", accountId: "main", targetId: "a" }), [RECEIPT]);
    assertSame(yield* receipts.find({ platformMessageId: "7", channel: "irc" }), []);
    assertSame(yield* receipts.find({ platformMessageId: "7", accountId: "other" }), []);
  },
};
