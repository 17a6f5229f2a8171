import { expect, it } from "@effect/vitest";
import * as fc from "effect/FastCheck";
import { toHtml } from "../../../src/domain/markdown/html.js";
import { parseMarkdown } from "../../../src/domain/markdown/parse.js";
import { toPlainText } from "../../../src/domain/markdown/plain.js";
import { parseInSteps } from "../../../src/domain/markdown/slices.js";
import { splitDocument } from "../../../src/domain/markdown/split.js";
import { atOnce } from "../../../src/domain/Steps.js";

const BLOCKS = [
  "words *here*",
  "- a\n- b",
  "1. a\n\n1. b",
  "> quote\nlazy",
  "```js\ncode\n\nmore\n```",
  "# title",
  "    code",
  "|a|b|\n|-|-|\n|1|2|",
  "text\n===",
  "w".repeat(900),
];

it("a long text reads the same in steps as at once", () => {
  const piece = fc.tuple(fc.constantFrom(...BLOCKS), fc.constantFrom("\n", "\n\n", "\r\n\r\n", "\n\n\n"));
  const property = fc.property(fc.array(piece, { minLength: 8, maxLength: 30 }), (pieces) => {
    const run = `${pieces.flat().join("")}\n\n${"w".repeat(300)}\n\n`;
    const text = run.repeat(Math.ceil(100_000 / run.length));
    expect([...parseInSteps(text)].length).toBeGreaterThan(1);
    expect(JSON.stringify(atOnce(parseInSteps(text)))).toBe(JSON.stringify(parseMarkdown(text)));
  });
  fc.assert(property, { seed: 1, numRuns: 12 });
});

it.each([
  ["a table", "intro\n|a|b|\n|-|-|\n", "| one | *two* |\n"],
  ["a list", "", "1. one *two*\n   - three\n"],
  ["a paragraph of lines", "", "one *two*\n"],
  ["one line", "", "a # - *two* "],
  ["a line of links", "", "see [the first of the *many* pages](https://example.org/a_b) or "],
  ["a line of long spans", "", `**${"bold words ".repeat(150)}end** \`a b c\` and `],
  ["lines of emphasis", "", "_one\ntwo\nthree_ "],
  ["code", "```js\n", "let *a*;\n"],
  ["one word", "", "a_b😀"],
])("%s that is one huge block is parsed in steps, and reads the same", (_, start, piece) => {
  const text = `${start}${piece.repeat(70_000 / piece.length)}\n\n# after`;
  expect([...parseInSteps(text)].length).toBeGreaterThan(3);
  expect(toHtml(atOnce(parseInSteps(text))) === toHtml(parseMarkdown(text))).toBe(true);
});

it.each([
  ["|a|b|\n|-|-|\n", "| w# | *two* |\n"],
  ["", "- w# *two*\n"],
  ["> ", "w#, *two* "],
])("a huge block of %j%j is split a window at a time, and loses no word", (start, piece) => {
  const words = Array.from({ length: 5000 }, (_, index) => `w${index}`);
  const document = atOnce(parseInSteps(start + words.map((word) => piece.replace("w#", word)).join("")));
  const measured = [];
  const measure = (part) => measured[measured.push(toPlainText(part).length) - 1];
  const parts = splitDocument(document, { maxLength: 2000, measure }).map(toPlainText);
  expect(parts.join(" ").match(/w\d+/g).join()).toBe(words.join());
  expect(parts.filter(({ length }) => length > 2000)).toEqual([]);
  expect(Math.max(...measured)).toBeLessThan(toPlainText(document).length * 0.7);
});
