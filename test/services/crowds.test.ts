// Work that meets other work: queues, schedules, pauses and clocks.
import { expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { Accounts, StoreError } from "../../src/index.js";
import { ONLY_FORWARDED } from "../../src/sdk/index.js";
import { LONG, onQa, PARTS, refusal } from "./harness.js";

const setPaused = (w, paused) =>
  w.gateway.run(Effect.flatMap(Accounts, (accounts) => accounts.setPaused("chat", paused)));
const photo = (name) => [{ kind: "image", name }];

let outages = 2;
const prepare = () => (outages-- > 0 ? new StoreError({ message: "The store is away" }) : Effect.void);
onQa("an answer outlasts a store outage in its channel's prepare", { adapter: { render: { prepare } } }, function* (w) {
  expect((yield* Effect.flip(w.submit("refused")))._tag).toBe("StoreError");
  yield* w.say("hi");
  yield* w.wait();
  expect(w.texts()).toEqual(["re: hi"]);
});

onQa("a turn that waited leaves a later album whole", { groups: "open", agent: [3000, "ok"] }, function* (w) {
  const inGroup = (text, more) => w.say(text, { conversation: "team", ...more });
  for (const text of ["one", "two"]) yield* inGroup(text, { mentioned: true });
  yield* inGroup("look", { mentioned: true, albumId: "a", attachments: photo("p1") });
  for (const name of ["p2", "p3"]) yield* inGroup("", { albumId: "a", attachments: photo(name) });
  yield* w.wait("20 seconds");
  expect(w.turns.map(({ media }) => media.map(({ name }) => name))).toEqual([[], [], ["p1", "p2", "p3"]]);
});

onQa(
  "a stranger's forwarded file is withheld with their words",
  { dm: "allowlist", allowFrom: ["you"], contextVisibility: "allowlist" },
  function* (w) {
    yield* w.say(ONLY_FORWARDED, { forwarded: { text: "caption", sender: { id: "eve" } }, attachments: photo("p") });
    yield* w.wait();
    expect(w.turns).toMatchObject([{ text: expect.stringContaining("withheld"), media: [], forwarded: undefined }]);
  },
);

onQa("an unstored send outlasts a pause, and is cancelled by a stop", {}, function* (w) {
  const throttled = { answer: refusal("rate_limit", { retryAfterMs: 5000 }) };
  w.fail(throttled);
  yield* w.submit("kept", { durability: "disabled" });
  yield* setPaused(w, true);
  yield* setPaused(w, false);
  yield* w.wait();
  w.fail(throttled);
  const { id } = yield* w.submit("dropped", { durability: "disabled" });
  yield* w.gateway.stop;
  expect(w.texts()).toEqual(["kept"]);
  expect(w.gateway.events.findLast(({ intent }) => intent?.id === id).intent.status).toBe("cancelled");
});

onQa(
  "nothing leaves once a pause has been confirmed, while turns still stop",
  {
    graceMs: 5000,
    adapter: ({ send }) => ({
      send: { send: (part) => Effect.delay(send.send(part), part.kind === "preview" ? 2000 : 0) },
    }),
    agent: ["half", 9000],
  },
  function* (w) {
    yield* w.say("hi");
    yield* w.wait(700);
    yield* setPaused(w, true);
    yield* w.submit("later", { to: "other" });
    yield* w.wait();
    expect(w.texts("other")).toEqual([]);
  },
);

onQa("scheduled sends go in the order in which they fall due", {}, function* (w) {
  for (const minutes of [20, 10, 15])
    yield* w.submit(`${minutes}`, { sendAt: w.gateway.time.now() + minutes * 60_000 });
  yield* w.gateway.time.leap("21 minutes");
  yield* w.wait();
  expect(w.texts()).toEqual(["10", "15", "20"]);
});

onQa("a scheduled send never comes between another's parts", { maxLength: 20 }, function* (w) {
  yield* w.submit("due", { sendAt: w.gateway.time.now() + 2000 });
  w.fail({ matching: "second", answer: refusal("rate_limit", { retryAfterMs: 5000 }) });
  yield* w.submit(LONG);
  yield* w.wait();
  expect(w.texts()).toEqual([...PARTS, "due"]);
});

const budgets = ({ id }) => [{ key: id, intervalMs: 1000, burst: 1 }];
onQa("a paced chat with very many threads delays no other", { adapter: { budgets } }, function* (w) {
  for (let thread = 0; thread < 560; thread++) yield* w.submit("busy", { to: "busy", threadId: `${thread}` });
  yield* w.submit("quiet");
  expect(w.texts("you")).toEqual(["quiet"]);
  yield* w.wait("100 seconds");
  expect(w.texts("busy").length).toBeGreaterThan(95);
});

const slowly = ({ send }) => ({ send: { send: (part) => Effect.tap(send.send(part), () => Effect.sleep(400)) } });
const streaming = { recovery: "none", graceMs: 5000, adapter: slowly, agent: ["half", 2000, " whole"] };
onQa("a pause waits for a draft that is being made, so that none is left", streaming, function* (w) {
  yield* w.say("hi");
  yield* w.wait(700);
  yield* setPaused(w, true);
  yield* w.wait("1 second");
  yield* setPaused(w, false);
  yield* w.wait();
  expect(w.texts()).toEqual(["half whole"]);
});
