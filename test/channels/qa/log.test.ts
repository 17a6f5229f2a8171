import { appendFileSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { expect, it, onTestFinished } from "vitest";
import { roomInFile } from "../../../src/channels/qa/log.js";

const message = (id, text) => ({ id, text, key: `k${id}`, conversation: "you", sender: "bot", fromBot: true, at: 0 });

const setUp = () => {
  const folder = mkdtempSync(join(tmpdir(), "waybill-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const inRoom = (use) => Effect.runSync(Effect.scoped(Effect.map(roomInFile(folder), ({ room }) => use(room))));
  return { inRoom, path: join(folder, "messages.jsonl") };
};

it("a room comes back from its file with its edits and keys, and half a line spoils no other", () => {
  const { inRoom, path } = setUp();
  inRoom((room) => {
    room.put(message("1", "draft"));
    appendFileSync(path, '\n{"id":"9","te');
    room.put(message("2", "second"));
    room.put(message("1", "first"));
  });
  expect(inRoom((room) => [room.texts(), room.withKey("k2").id, room.nextId()])).toEqual([
    ["first", "second"],
    "2",
    "3",
  ]);
});

it("the file does not keep every edit of a streamed answer", () => {
  const { inRoom, path } = setUp();
  const draft = (edit) => `${"word ".repeat(10_000)}${edit}`;
  inRoom((room) => {
    room.put(message("1", "first"));
    for (let edit = 1; edit <= 400; edit++) room.put(message("2", draft(edit)));
  });
  expect(statSync(path).size).toBeLessThan(5_000_000);
  expect(inRoom((room) => room.texts())).toEqual(["first", draft(400)]);
});
