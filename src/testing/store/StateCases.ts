// Sessions, values, accounts and attachments.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { TranscriptEntry } from "../../domain/turn/Transcript.js";
import { assertSame, at, concurrently, ids, keysIn, outcome, put, type StoreCases } from "./Case.js";

export const stateCases: StoreCases = {
  *"keeps a session's last turns until it is cleared"({ sessions, values }) {
    const turn = (text: string): Array<TranscriptEntry> => [
      { role: "user", text, at: 1 },
      { role: "assistant", text, at: 2 },
    ];
    yield* values.commit([sessions.append("other", turn("kept"), 2, 1)]);
    for (const text of ["a", "b", "c"]) yield* values.commit([sessions.append("s", turn(text), 2, 1)]);
    assertSame(yield* sessions.transcript("s"), [...turn("b"), ...turn("c")]);
    yield* values.commit([sessions.clear("s")]);
    assertSame([yield* sessions.transcript("s"), yield* sessions.transcript("other")], [[], turn("kept")]);
  },

  *"amends one turn of a transcript, if it offers `turns`"({ sessions, values }) {
    if (!sessions.turns) return;
    const before: TranscriptEntry = { role: "user", text: 'a "b" \\ 100% \u0000', name: "Ada", at: 1 };
    const [after, later] = [
      { ...before, text: "é\n" },
      { ...before, at: 12 },
    ];
    for (const key of ["s", "other"]) {
      for (const entry of [before, later]) yield* values.commit([sessions.append(key, [entry], 2, 1)]);
    }
    const turn = (yield* sessions.turns("s"))[0]?.turn ?? Number.NaN;
    yield* values.commit([{ _tag: "AmendTranscript", sessionKey: "s", turn, entries: [after] }]);
    assertSame(yield* sessions.transcript("s"), [after, later]);
    assertSame(yield* sessions.transcript("other"), [before, later]);
  },

  *"replaces, expires and removes values"({ values }) {
    yield* values.put(at("a"), 1);
    yield* concurrently([values.put(at("a"), 2), values.put(at("expired"), 1, 5), values.put(at("b"), 1)]);
    yield* values.put({ scope: "other", key: "a" }, 3);
    yield* values.remove(at("b"));
    assertSame(yield* values.list("test", Schema.Number, 9), [{ ...at("a"), value: 2 }]);
    assertSame(yield* values.get(at("expired"), Schema.Number), undefined);
  },

  *"lists values in the order of their keys"({ values }) {
    const keys = ["-z", "B", "_", "a", "a b", "ab", "é", "日本"];
    yield* values.commit(keys.toReversed().map(put));
    assertSame(yield* keysIn(values), keys);
    assertSame((yield* values.list("test", Schema.String, 3)).length, 3);
    const inRange = yield* values.list("test", Schema.String, 2, { after: "B", before: "ab", descending: true });
    assertSame(
      inRange.map(({ key }) => key),
      ["a b", "a"],
    );
    assertSame((yield* values.list("test", Schema.String, 9, { after: "é" })).length, 1);
  },

  *"grants a claim on a value once, until it expires"({ values }) {
    const claim = (now: number): Effect.Effect<string> =>
      outcome(values.commit([{ _tag: "ClaimValue", ...at("c"), value: 1, now, expiresAt: now + 10 }]));
    assertSame((yield* concurrently([claim(0), claim(0)])).sort(), ["ClaimValue", "ok"]);
    assertSame([yield* claim(9), yield* claim(10)], ["ClaimValue", "ok"]);
  },

  *"raises an account's epoch, and remembers that it is paused"({ accounts, values }) {
    yield* accounts.setPaused("main", true);
    assertSame([yield* accounts.takeOver("main"), yield* accounts.takeOver("main")], [1, 2]);
    assertSame(yield* outcome(values.commit([{ _tag: "Fence", accountId: "main", epoch: 2 }])), "ok");
    assertSame(yield* accounts.paused, ["main"]);
    yield* accounts.setPaused("main", false);
    assertSame(yield* accounts.paused, []);
  },

  *"stores small and large attachments"({ blobs }) {
    for (const size of [1, 1024 * 1024, 2_500_000]) {
      const bytes = randomBytes(size);
      yield* blobs.put(`out_1.${size}`, new Blob([bytes]));
      for (const blob of yield* concurrently([1, 2, 3].map(() => blobs.open(`out_1.${size}`)))) {
        assert(blob, "The attachment is missing");
        assert(bytes.equals(Buffer.from(yield* Effect.promise(() => blob.arrayBuffer()))), "The bytes differ");
      }
    }
    yield* blobs.remove("out_1.2500000");
    assert.equal(yield* blobs.open("out_1.2500000"), undefined);
    assertSame(ids(yield* blobs.list).sort(), ["out_1.1", "out_1.1048576"]);
  },
};

/** For a store that several processes can open at once. */
export const fenceCases: StoreCases = {
  *"refuses a commit from an account's previous owner"({ accounts, values }) {
    const epoch = yield* accounts.takeOver("main");
    yield* accounts.takeOver("main");
    assertSame(yield* outcome(values.commit([put("late"), { _tag: "Fence", accountId: "main", epoch }])), "Fence");
    assertSame(yield* keysIn(values), []);
  },
};
