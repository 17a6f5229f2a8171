import { describe, expect } from "@effect/vitest";
import { ONLY_FORWARDED } from "../../../src/sdk/index.js";
import { fileOf, ROOM, said, THREAD, withEvents } from "./world.js";

const forward = (id, text, more?) =>
  said(id, ONLY_FORWARDED, { forwarded: { text, sender: { id: "eve", name: "Eve" } }, ...more });
const texts = (quotes) => quotes?.map(({ text }) => text);
const SLOW = { agent: (turn) => [5000, `re: ${turn.text}`] };

describe("one action, one turn", () => {
  withEvents("an ordinary message is answered with no time passing", {}, function* (w) {
    const before = w.gateway.time.now();
    yield* w.arrive(said("1", "hi"));
    yield* w.gateway.until(() => w.texts("you").includes("re: hi"));
    expect(w.gateway.time.now()).toBe(before);
  });

  withEvents("the pieces of a paste are joined, across a restart, and the last ends the wait", {}, function* (w) {
    yield* w.arrive(said("1", "one", { mayContinue: true }));
    yield* w.wait(500);
    yield* w.gateway.restart;
    yield* w.arrive(said("2", "two", { mayContinue: true }));
    yield* w.wait(1000);
    yield* w.arrive(said("3", "three"));
    yield* w.wait(0);
    expect(w.heard()).toEqual(["one\ntwo\nthree"]);
  });

  withEvents(
    "in a group one piece's mention counts for all, and others may speak between",
    { groups: "open" },
    function* (w) {
      yield* w.arrive(said("1", "one", { target: ROOM, mentioned: true, mayContinue: true }));
      yield* w.arrive(said("2", "aside", { target: ROOM, sender: "bob" }), said("3", "two", { target: ROOM }));
      yield* w.wait();
      yield* w.arrive(said("4", "three", { target: ROOM, mayContinue: true }));
      yield* w.arrive(said("5", "four", { target: ROOM, mentioned: true }));
      yield* w.wait();
      expect(w.heard()).toEqual(["one\ntwo", "three\nfour"]);
    },
  );

  for (const queue of ["queue", "collect", "interrupt"]) {
    withEvents(`a comment and its forwards are one turn under ${queue}`, { queue }, function* (w) {
      const withFile = forward("3", "b", { attachments: [fileOf("x", { name: "b.txt" })] });
      yield* w.arrive(said("1", "compare", { quote: { text: "q" } }), forward("2", "a"), withFile);
      yield* w.wait();
      expect(w.turns).toMatchObject([{ text: "compare", quote: { text: "q" }, media: [{ source: "forward" }] }]);
      expect(texts(w.turns[0].forwards)).toEqual(["a", "b"]);
    });
  }

  withEvents("forwards that come just after their comment's turn began get one answer", SLOW, function* (w) {
    yield* w.arrive(said("1", "compare"));
    yield* w.wait(100);
    yield* w.arrive(forward("2", "a"));
    yield* w.wait();
    expect(w.calls().length).toBe(1);
    expect(yield* w.gateway.run(w.turns.at(-1).transcript)).toMatchObject([{ text: "compare" }, {}, {}]);
  });

  withEvents(
    "an interrupted turn leaves its quote and forwarded file to the next",
    { queue: "interrupt", ...SLOW },
    function* (w) {
      const forwarded = { text: "offer", attachments: [fileOf("x", { name: "offer.pdf" })] };
      yield* w.arrive(said("1", "compare", { quote: { text: "ours" }, forwarded }));
      yield* w.wait(3000);
      yield* w.arrive(said("2", "briefly"));
      yield* w.wait();
      const [first] = yield* w.gateway.run(w.turns[1].transcript);
      expect(first).toMatchObject({
        text: expect.stringMatching(/"ours".*"offer"/s),
        attachments: [{ name: "offer.pdf" }],
      });
    },
  );

  withEvents("collected messages keep every quote", { queue: "collect", ...SLOW }, function* (w) {
    yield* w.arrive(said("1", "first"));
    yield* w.arrive(said("2", "a", { quote: { text: "qa" } }), said("3", "b", { quote: { text: "qb" } }));
    yield* w.wait("20 seconds");
    expect(texts(w.turns[1].quotes)).toEqual(["qa", "qb"]);
  });

  withEvents("messages that were far apart stay apart when they arrive together", {}, function* (w) {
    const now = w.gateway.time.now();
    yield* w.arrive(said("1", "hi", { timestamp: now - 60_000 }), forward("2", "a", { timestamp: now }));
    yield* w.wait();
    expect(w.heard()).toEqual(["hi", ONLY_FORWARDED]);
  });

  withEvents("a forwarded command is not obeyed", {}, function* (w) {
    yield* w.arrive(said("1", "/new", { forwarded: { text: "/new" } }));
    yield* w.wait();
    expect(w.turns).toMatchObject([{ text: ONLY_FORWARDED, forwarded: { text: "/new" } }]);
  });

  withEvents("debounce holds after a start with a clock that was ahead", { debounce: "2s" }, function* (w) {
    w.gateway.time.stepClock(3_600_000);
    yield* w.gateway.restart;
    yield* w.wait(100);
    w.gateway.time.stepClock(-3_600_000);
    for (const id of ["a", "b"]) yield* w.arrive(said(id, id));
    yield* w.wait(2000);
    expect(w.heard()).toEqual(["a\n\nb"]);
  });

  withEvents("debounce waits for quiet, and a command does not wait", { debounce: "2s" }, function* (w) {
    for (const id of ["a", "b", "c"]) {
      yield* w.arrive(said(id, id));
      yield* w.wait(1500);
    }
    expect(w.heard()).toEqual([]);
    yield* w.wait(500);
    expect(w.heard()).toEqual(["a\n\nb\n\nc"]);
    yield* w.arrive(said("d", "/new"));
    yield* w.wait(0);
    expect((yield* w.endings).at(-1)).toBe("done: command");
  });
});

describe("being addressed", () => {
  const inThread = (id, more?) => said(id, id, { target: THREAD, ...more });

  withEvents(
    "the person just answered in a thread is heard until someone else speaks",
    { allowFrom: ["you"] },
    function* (w) {
      const early = inThread("early", { sender: "eve" });
      for (const event of [early, inThread("a", { mentioned: true }), early, inThread("b")]) yield* w.arrive(event);
      yield* w.gateway.restart;
      yield* w.arrive(inThread("c"));
      yield* w.wait();
      yield* w.arrive(inThread("stranger", { sender: "eve" }), inThread("d"));
      yield* w.arrive(inThread("e"));
      expect(w.heard()).toEqual(["a", "b", "c"]);
    },
  );

  withEvents(
    "nobody is heard so outside a thread, when naming another, or an hour on",
    { groups: "open" },
    function* (w) {
      yield* w.arrive(said("a", "a", { target: ROOM, mentioned: true }));
      yield* w.arrive(said("b", "b", { target: ROOM }));
      yield* w.arrive(inThread("c", { mentioned: true }));
      yield* w.arrive(inThread("d", { mentionsOthers: true }));
      yield* w.arrive(inThread("e", { mentioned: true }));
      yield* w.gateway.time.leap("61 minutes");
      yield* w.arrive(inThread("f"));
      expect(w.heard()).toEqual(["a", "c", "e"]);
    },
  );

  withEvents("a reply to the bot's message counts, when only its id is given", { groups: "open" }, function* (w) {
    const { receipt } = yield* w.send("Deployed", { to: "room" });
    const quote = { messageId: receipt.platformMessageIds[0], text: "" };
    yield* w.arrive(said("1", "which?", { target: ROOM, quote }));
    yield* w.wait();
    expect(w.turns).toMatchObject([{ text: "which?", quote: { text: "Deployed", sender: { isSelf: true } } }]);
  });
});
