import * as Effect from "effect/Effect";
import { expect, it } from "vitest";
import { readableMedia } from "../../src/layers/agents/documents.js";

const TEXT = "Café: “80 €” – paid";

it.each([
  ["UTF-8", "text/csv", Buffer.from(TEXT), TEXT],
  ["UTF-16", "text/plain", Buffer.from(`\uFEFF${TEXT}`, "utf16le"), TEXT],
  ["Windows-1252", "text/csv", Buffer.from("Caf\xe9: \x9380 \x80\x94 \x96 paid", "latin1"), TEXT],
  ["a declared encoding", "text/plain; charset=shift_jis", Buffer.from("93fa967b", "hex"), "日本"],
])("a text file in %s reaches the model as it was written", async (_, mimeType, bytes, expected) => {
  const file = { kind: "file", mimeType, content: Effect.succeed(bytes) };
  const [{ text }] = await Effect.runPromise(readableMedia([file], true));
  expect(text).toBe(expected);
});
