// Ids and text come from chat users, so a store must cope with any string.
import { randomBytes } from "node:crypto";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { assertSame, at, concurrently, keysIn, put, type StoreCases } from "./Case.js";
import { anEvent, anIntent } from "./Records.js";

/** Characters that databases refuse or replace, and the escapes that a store might use for them. */
const PIECES = ["\0", "\u0001", "0000", "\\", "u0000", "\ud800", "\udc00", "\ufffd", "'?", "é"];
const TEXTS = [...PIECES, ...PIECES.flatMap((first) => PIECES.map((second) => first + second)), "\\\\u0000"];

export const textCases: StoreCases = {
  *"returns any text unchanged, and tells similar keys apart"({ intents, inbox, values, receipts }) {
    const roundTrip = Effect.fnUntraced(function* (text: string) {
      const [intent, record] = [anIntent({ to: text, text, idempotencyKey: text }), anEvent({ key: text })];
      const entry = { platformMessageId: text, channel: "qa", accountId: "a", targetId: text, intentId: "o", index: 0 };
      const claim = { _tag: "ClaimValue", ...at(text), value: text, now: 0, expiresAt: 2 ** 50 } as const;
      yield* intents.insert(intent, undefined, [claim, receipts.record(entry)]);
      assertSame(yield* inbox.record([{ record }], []), [record]);
      assertSame(yield* intents.findByKey(text), intent);
      assertSame(yield* intents.waiting("main", intent.conversation, 9), [intent]);
      assertSame(yield* inbox.findByKey("main", "qa:bot", text), record);
      assertSame(yield* values.get(at(text), Schema.String), text);
      assertSame(yield* receipts.find({ platformMessageId: text }), [entry]);
    });
    yield* concurrently(TEXTS.map(roundTrip));
    assertSame((yield* keysIn(values)).sort(), TEXTS.toSorted());
  },

  *"accepts keys that are too long for a database index"({ intents, inbox, values }) {
    const start = `${"k".repeat(5000)}${randomBytes(4000).toString("hex")}`;
    for (const long of [`${start}0`, `${start}1`]) {
      const [intent, record] = [anIntent({ to: long }), anEvent({ from: long, key: long })];
      yield* intents.insert(intent, undefined, [put(long)]);
      assertSame(yield* inbox.record([{ record }, { record: anEvent({ key: long }) }], []), [record, undefined]);
      assertSame(yield* inbox.findByKey("main", "qa:bot", long), record);
      assertSame(yield* intents.waiting("main", intent.conversation, 9), [intent]);
      assertSame(yield* values.get(at(long), Schema.String), long);
    }
  },
};
