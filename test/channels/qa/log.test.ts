import { appendFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { expect, it, onTestFinished } from "vitest";
import { roomInFile } from "../../../src/channels/qa/log.js";

it("a room comes back from its file with its edits and keys, and half a line spoils no other", () => {
  const folder = mkdtempSync(join(tmpdir(), "waybill-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const inRoom = (use) => Effect.runSync(Effect.scoped(Effect.map(roomInFile(folder), ({ room }) => use(room))));
  const message = (id, text) => ({ id, text, key: `k${id}`, conversation: "you", sender: "bot", fromBot: true, at: 0 });
  inRoom((room) => {
    room.put(message("1", "draft"));
    appendFileSync(join(folder, "messages.jsonl"), '\n{"id":"9","te');
    room.put(message("2", "second"));
    room.put(message("1", "first"));
  });
  expect(inRoom((room) => [room.texts(), room.withKey("k2").id, room.nextId()])).toEqual([
    ["first", "second"],
    "2",
    "3",
  ]);
});
