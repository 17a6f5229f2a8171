import { expect } from "@effect/vitest";
import { ONLY_FORWARDED } from "../../../src/sdk/index.js";
import { deleted, edited, fileOf, peopleSaid, ROOM, said, withEvents } from "./world.js";

const SLOW = { agent: () => [3000, "ok"], live: "off" };

withEvents("before its turn, an edit replaces a message and a deletion withdraws it", SLOW, function* (w) {
  for (const id of ["1", "2", "3"]) yield* w.arrive(said(id, `text ${id}`));
  yield* w.arrive(edited("2", "better"), deleted(["3"]));
  yield* w.gateway.restart;
  yield* w.wait("20 seconds");
  expect(w.heard()).toEqual(["text 1", "text 1", "better"]);
  expect(JSON.stringify(yield* w.gateway.inbox)).not.toMatch(/text [23]/);
});

withEvents("they do so when they arrive in the same batch as the message", {}, function* (w) {
  yield* w.arrive(said("1", "teh"), edited("1", "th"), edited("1", "the"), said("2", "oops"), deleted(["2"]));
  yield* w.wait();
  expect(w.heard()).toEqual(["the"]);
});

withEvents("after its turn they amend the transcript, and start nothing", {}, function* (w) {
  for (const [id, text] of Object.entries({ 1: 'pay "$&" 10', 2: "secret", 3: "other" }))
    yield* w.arrive(said(id, text));
  yield* w.arrive(edited("1", "pay $& 100\u0000"));
  yield* w.arrive(deleted(["2", "3", "unknown"]));
  yield* w.wait();
  expect(w.turns.length).toBe(3);
  expect(yield* peopleSaid(w)).toEqual(["pay $& 100\u0000", "[Deleted message]", "[Deleted message]"]);
});

withEvents("a deletion takes only its own part of a merged turn", {}, function* (w) {
  const forward = (id) => said(id, ONLY_FORWARDED, { forwarded: { text: `words ${id}` } });
  yield* w.arrive(said("1", "compare"), forward("2"), forward("3"));
  yield* w.wait();
  yield* w.arrive(deleted(["2"]));
  yield* w.wait();
  expect(yield* peopleSaid(w)).toEqual(['compare\n[Forwarded from someone else: "words 3"]']);
});

withEvents("a deleted message's files cannot be fetched by a later turn", {}, function* (w) {
  const item = (id) => said(id, "", { albumId: "album", attachments: [fileOf(id, { name: id })] });
  yield* w.arrive(item("kept"), item("gone-1"));
  yield* w.wait();
  yield* w.arrive(said("2", "look", { attachments: [fileOf("x", { name: "gone-2" })] }));
  yield* w.arrive(deleted(["gone-1", "2"]));
  yield* w.wait();
  const [album, , single] = yield* w.gateway.run(w.turns[0].transcript);
  expect(album.text).toContain("[file: kept]");
  expect(JSON.stringify([album, single])).not.toContain("gone");
});

withEvents("a deletion stops the running turn, and an edit reaches its transcript", SLOW, function* (w) {
  yield* w.arrive(said("1", "never mind"));
  yield* w.arrive(deleted(["1"]));
  yield* w.arrive(said("2", "teh"));
  yield* w.arrive(edited("2", "the"));
  yield* w.wait();
  expect(w.calls().length).toBe(1);
  expect(yield* peopleSaid(w)).toEqual(["the"]);
});

withEvents("an edit starts a turn only when it newly addresses the bot", { groups: "open" }, function* (w) {
  yield* w.arrive(
    said("1", "chat", { target: ROOM }),
    said("2", "gone", { target: ROOM }),
    said("3", "help", { target: ROOM }),
  );
  yield* w.arrive(edited("1", "chatter", { target: ROOM }), deleted(["2"], { chatId: "room" }));
  for (const text of ["bot, help", "bot, help please"]) {
    yield* w.arrive(edited("3", text, { target: ROOM, mentioned: true }));
    yield* w.wait();
  }
  expect(w.turns).toMatchObject([{ text: "bot, help", history: [{ text: "chatter" }] }]);
});

withEvents("nobody changes another's message, or one in another chat", { ...SLOW, groups: "open" }, function* (w) {
  const toBot = { target: ROOM, mentioned: true };
  yield* w.arrive(said("1", "first", toBot), said("2", "mine", toBot));
  yield* w.arrive(edited("2", "forged", { ...toBot, sender: "eve" }), deleted(["2"], { senderId: "eve" }));
  yield* w.arrive({ ...deleted(["2"], { chatId: "elsewhere" }), key: "another" });
  yield* w.wait();
  expect(w.heard()).toEqual(["first", "mine"]);
});

withEvents("an edit neither makes a command nor changes one", SLOW, function* (w) {
  yield* w.arrive(said("1", "first"), said("2", "/new"), said("3", "hm"));
  yield* w.arrive(edited("2", "no"), edited("3", "/stop"));
  yield* w.wait();
  expect(yield* peopleSaid(w)).toEqual(["first", "/stop"]);
});
