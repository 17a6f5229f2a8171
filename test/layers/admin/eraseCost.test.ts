// What an erasure reads at once, which is what others wait for, and what it reads in all.
import { expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { eraseFromSql } from "../../../src/layers/admin/erase/SqlEraser.js";
import { Database } from "../../../src/layers/storage/Database.js";
import { Values } from "../../../src/services/ports/store/Values.js";
import { onQa } from "../../services/harness.js";

/** Erases a sender, and counts the characters read: in all, and the most between two pauses for other work. */
const erase = (sender) =>
  Effect.gen(function* () {
    const database = yield* Database;
    const read = { total: 0, sincePause: 0, most: 0 };
    const note = (rows) => {
      const { length } = JSON.stringify(rows);
      read.total += length;
      read.sincePause += length;
      read.most = Math.max(read.most, read.sincePause);
    };
    const counting = {
      ...database,
      execute: (...statement) => Effect.tap(database.execute(...statement), note),
      gather: Effect.tap(database.gather, () => {
        read.sincePause = 0;
      }),
    };
    const removed = yield* eraseFromSql(counting, { account: "chat", sender, isConfigured: true });
    return { ...read, removed };
  });

onQa(
  "an erasure reads large records a few at a time, and twice as much of twice the store",
  { agent: () => ["ok"] },
  function* (w) {
    const text = "x".repeat(100_000);
    const fill = function* (name) {
      for (let n = 0; n < 30; n++) {
        yield* w.say(text, { sender: `${name}${n}.` });
        yield* w.gateway.run(Effect.flatMap(Values, ({ put }) => put({ scope: '["s"]', key: `${name}${n}` }, text)));
      }
      yield* w.wait(100);
    };
    yield* fill("a");
    const small = yield* w.gateway.run(erase("a20."));
    yield* fill("b");
    const large = yield* w.gateway.run(erase("b20."));
    expect([small.removed, large.removed]).toMatchObject(Array(2).fill({ events: 1, intents: 1, transcripts: 1 }));
    expect(small.total).toBeGreaterThan(10_000_000);
    expect(large.most).toBeLessThan(1_500_000);
    expect(large.total).toBeLessThan(2.2 * small.total);
  },
);
