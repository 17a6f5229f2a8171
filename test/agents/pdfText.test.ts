import { deflateSync } from "node:zlib";
import * as Effect from "effect/Effect";
import { expect, it } from "vitest";
import { readableMedia } from "../../src/layers/agents/documents.js";

const MIB = 1024 * 1024;
const WORDS = "BT /F1 12 Tf 20 50 Td (Invoice 4711) Tj ET";

const pdfOf = (...pages) => {
  const objects = pages.flatMap((page, index) => {
    const [id, packed] = [10 + 2 * index, deflateSync(page).toString("latin1")];
    return [
      `${id} 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 100]/Contents ${id + 1} 0 R/Resources<</Font<</F1 3 0 R>>>>>>endobj`,
      `${id + 1} 0 obj<</Length ${packed.length}/Filter/FlateDecode>>stream\n${packed}\nendstream endobj`,
    ];
  });
  const kids = pages.map((_, index) => `${10 + 2 * index} 0 R`).join(" ");
  const lines = [
    "%PDF-1.4",
    "1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj",
    `2 0 obj<</Type/Pages/Kids[${kids}]/Count ${pages.length}>>endobj`,
    "3 0 obj<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>endobj",
    ...objects,
    "trailer<</Root 1 0 R>>",
  ];
  return Buffer.from(lines.join("\n"), "latin1");
};

const read = async (bytes) => {
  const file = { kind: "file", mimeType: "application/pdf", content: Effect.succeed(bytes) };
  const [{ text, omitted, content }] = await Effect.runPromise(readableMedia([file], true));
  return { text, omitted, isSent: content !== undefined };
};

it("says that a damaged PDF is left out, whatever its size", async () => {
  for (const size of [100, 3 * MIB]) {
    const damaged = Buffer.concat([Buffer.from("%PDF-1.4\n"), Buffer.alloc(size, 1)]);
    expect(await read(damaged)).toEqual({ omitted: "it is damaged or needs a password", isSent: false });
  }
});

it("repairs a false index only in a small file", async () => {
  const withPadding = (size) =>
    Buffer.concat([pdfOf(WORDS), Buffer.alloc(size, "\n"), Buffer.from("startxref\n5\n%%EOF")]);
  expect((await read(withPadding(1))).text).toBe("Invoice 4711");
  expect((await read(withPadding(3 * MIB))).omitted).toBe("it is damaged or needs a password");
});

it("keeps the pages before one that inflates past the memory limit, and says that the rest is left out", async () => {
  expect((await read(pdfOf(WORDS, Buffer.alloc(40 * MIB, " ")))).text).toMatch(
    /^Invoice 4711\n\[The remaining pages are left out: it takes too much time or memory/,
  );
});

it("sends a PDF with no text as it is, and says so", async () => {
  expect(await read(pdfOf(""))).toEqual({ text: expect.stringContaining("holds no text"), isSent: true });
});
