import * as fc from "effect/FastCheck";
import { describe, expect, it } from "vitest";
import { makeGrowingParser } from "../../../src/domain/markdown/growing.js";
import {
  completeBlocksEnd,
  literalDocument,
  parseMarkdown,
  toCommonMark,
  toHtml,
  toMarkup,
  toPlainText,
  toStyledText,
} from "../../../src/domain/markdown/index.js";
import { atOnce } from "../../../src/domain/Steps.js";
import { seeded, soup } from "./arbitraries.js";

const plain = (text) => toPlainText(parseMarkdown(text));
const words = (text) => text.trim().split(/\s+/).join(" ");

describe("parseMarkdown", () => {
  it.each([
    ["one\ntwo", "one\ntwo"],
    ['<b>x</b> "q" -- (c)', '<b>x</b> "q" -- (c)'],
    ["[a](https://e.test/x) ![pic](https://e.test/p.png)", "a (https://e.test/x) pic (https://e.test/p.png)"],
    ['[a](https://e.test "title")', "a (https://e.test) (title)"],
    ["[note]: remember", "[note]: remember"],
    ["https://e.test/__init__.py", "https://e.test/__init__.py"],
    ['<https://e.test/a|b\\"c>', 'https://e.test/a|b\\"c'],
    ["7. a\n7. b", "7. a\n8. b"],
    ["2024. a\n1999. b", "2024. a\n1999. b"],
    ["- a\n  - b\n- c", "• a\n  • b\n• c"],
    ["| a | b |\n|-|-|\n| 1 | 2 | 3 |", "a | b\n- | -----\n1 | 2 | 3"],
    ["> | a |\n> |-|\n> | 1 | 2 |", "> a\n> -----\n> 1 | 2"],
    ["```js title=x\ncode\n```", "title=x\n\ncode"],
    ...["42.", "-", "+", ">", "#", "```"].map((text) => [text, text]),
  ])("reads %j", (text, expected) => expect(plain(text)).toBe(expected));

  it.each([">".repeat(5000), "- ".repeat(5000), "*".repeat(5000), "![".repeat(500)])("keeps deep text %#", (prefix) =>
    expect(plain(`${prefix}deep${"*".repeat(5000)}\n\nafter`)).toMatch(/deep.*after/s),
  );

  it("makes only web, mail and phone links live", () => {
    expect(toHtml(parseMarkdown("[a](javascript:x) [b](tel:1)"))).toBe('<p>a (javascript:x) <a href="tel:1">b</a></p>');
  });

  it("reads text the same with and without the parser", () => {
    const text = fc.array(fc.constantFrom(..."ab1.)-+=: \n\t!")).map((all) => `${all.join("")}a`);
    const same = (source) => {
      expect(plain(`${source}\n\n&`)).toBe(`${plain(source)}\n\n&`);
    };
    fc.assert(fc.property(text, same), seeded);
  });
});

describe("renderers", () => {
  it("gives literal text back exactly", () => {
    const exact = (text) => {
      const expected = text.trim() === "" ? "" : text;
      expect(toPlainText(literalDocument(text))).toBe(expected);
      expect(toStyledText(literalDocument(`${text}\0/\u00000;`))).toEqual({ text: `${text}\0/\u00000;`, spans: [] });
    };
    fc.assert(fc.property(soup, exact), seeded);
  });

  it("keeps literal text as text in CommonMark", () => {
    const stays = (text) => {
      const reparsed = parseMarkdown(toCommonMark(literalDocument(text)));
      expect(words(toPlainText(reparsed))).toBe(words(text));
      expect(toHtml(reparsed)).not.toMatch(/<(?!\/?(p|br|a)\b)/);
    };
    fc.assert(fc.property(soup, stays), { ...seeded, examples: [["http://\\a"], ["https://e.test/&amp;"]] });
  });

  it("writes CommonMark that reads back as the same document", () => {
    const document = parseMarkdown(
      "# T\n\n**a *b*** ~~c~~ `` ` `` wow\\![l](https://e.test)\n\n3. x\n   - y\n\n     ````js\n     ```\n     ````\n\n> q\n\n|a|\n|-|\n|`b\\|c`|\n\n---",
    );
    expect(parseMarkdown(toCommonMark(document))).toEqual(document);
  });

  it("follows the CommonMark options, and leaves URLs clickable", () => {
    const document = parseMarkdown("# **Hi** @all\n\nhttps://e.test/a_b?c=1&d=2. https://e.test/@me\n\n|a|\n|-|\n|b|");
    expect(toCommonMark(document, { tables: false, headings: false, text: (t) => t.replaceAll("@", "@ ") })).toBe(
      "**Hi @ all**\n\nhttps://e.test/a_b?c=1&d=2. [https://e.test/@ me](https://e.test/@me)\n\n```\na\n-\nb\n```",
    );
  });

  it("never emits a tag or an attribute from the input", () => {
    const ours =
      /<\/?(p|br|hr|h\d|strong|em|del|pre|code|a|ul|ol|li|blockquote|table|thead|tbody|tr|th|td)( (href="(https?|mailto|tel):|class="language-|start="|value=")[^"<>]*")?>/g;
    const safe = (text) => {
      expect(toHtml(parseMarkdown(text)).replace(ours, "")).not.toMatch(/[<>"]/);
    };
    fc.assert(fc.property(soup, safe), seeded);
  });

  it("closes a dialect's marks on each line", () => {
    expect(toMarkup(parseMarkdown("**a\nb** `c`"), { bold: "*", code: "`" })).toBe("*a*\n*b* `c`");
  });

  it("counts spans in UTF-16 units", () => {
    expect(toStyledText(parseMarkdown("😀 **[a](https://e.test)**\n\n> > q\n\n```js\nx\n```"))).toEqual({
      text: "😀 a\n\nq\n\nx",
      spans: [
        { style: "bold", offset: 3, length: 1 },
        { style: "link", url: "https://e.test", offset: 3, length: 1 },
        { style: "quote", offset: 6, length: 1 },
        { style: "pre", language: "js", offset: 9, length: 1 },
      ],
    });
  });
});

describe("completeBlocksEnd", () => {
  it.each([
    ["", "one\ntwo"],
    ["one\n\n", "tw"],
    ["one\r\n\r\n", "two\r\n"],
    ["a\n\n", "```\nb\n\nc\n\n"],
    ["```\nb\n```\n\n", "c"],
    ["", "1. a\n\n2"],
    ["1. a\n\n", "text\n"],
  ])("ends %j before %j", (whole, rest) => expect(completeBlocksEnd(whole + rest)).toBe(whole.length));

  it("cuts only where later text changes nothing", () => {
    const stable = (start, rest) => {
      const text = `a\n\n${start}${rest}`;
      const end = completeBlocksEnd(`a\n\n${start}`);
      const halves = [...parseMarkdown(text.slice(0, end)), ...parseMarkdown(`${text.slice(end)}\n\nz`)];
      expect(halves).toEqual(parseMarkdown(`${text}\n\nz`));
    };
    fc.assert(fc.property(soup, soup, stable), seeded);
  });
});

describe("a parser for growing text", () => {
  const paragraph = `${"Some **bold** words. ".repeat(10)}\n\n`;

  it("gives what parsing the whole text gives, at every length", () => {
    const matchesWhole = (pieces) => {
      const parse = makeGrowingParser();
      let text = "";
      for (const piece of pieces) {
        text += `${paragraph}${piece}`;
        expect(atOnce(parse(`${text} z`))).toEqual(parseMarkdown(`${text} z`));
      }
    };
    fc.assert(fc.property(fc.array(soup, { maxLength: 4 }), matchesWhole), seeded);
  });

  it("parses a complete block once, and starts afresh for another text", () => {
    const parse = makeGrowingParser();
    const [first] = atOnce(parse(`${paragraph}one`));
    expect(atOnce(parse(`${paragraph}one two`))[0]).toBe(first);
    expect(atOnce(parse("*other*"))).toEqual(parseMarkdown("*other*"));
  });
});
