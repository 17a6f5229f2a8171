import { describe, expect, it } from "@effect/vitest";
import * as fc from "effect/FastCheck";
import { Parser } from "htmlparser2";
import { Md, makeHtmlToMarkdown } from "../../src/sdk/index.js";

const htmlToMarkdown = makeHtmlToMarkdown(Parser);

describe("inbound HTML", () => {
  it.each([
    ["<p>2*3*4 in __init__.py &amp; <b>bold </b>text</p>", "2*3*4 in __init__.py & **bold** text"],
    [
      'see <a href="https://a.test/x">the plan</a> or <a href="https://b.test/">b.test</a>',
      "see [the plan](https://a.test/x) or b.test",
    ],
    ['<ol start="3"><li>a<ul><li>b</li></ul></li><li>c</li></ol>', "3. a\n   - b\n4. c"],
    [
      "<table><tr><th>a</th><th>b</th></tr><tbody><tr><td>1|2</td><td>3</td></tr></tbody></table>",
      "| a | b |\n| --- | --- |\n| 1\\|2 | 3 |",
    ],
    [
      '<p>run</p><pre><code class="language-py">if a &lt; b:\n  <b>go</b>()\n</code></pre>',
      "run\n\n```py\nif a < b:\n  go()\n```",
    ],
    ["<blockquote><p>one<br>\ntwo</p></blockquote><h2>End", "> one\n> two\n\n## End"],
  ])("%s", (html, markdown) => expect(htmlToMarkdown(html)).toBe(markdown));

  it("does not grow with deep nesting", () => {
    const markdown = htmlToMarkdown(`${"<blockquote>".repeat(3000)}word`);
    expect([markdown.endsWith("word"), markdown.length < 100]).toEqual([true, true]);
  });
});

describe("styles given as ranges", () => {
  it("keep every character, however they overlap", () => {
    const span = fc.record({ start: fc.integer({ min: -2, max: 30 }), length: fc.integer({ min: -2, max: 30 }) });
    const check = (text, spans) =>
      void expect(
        Md.withSpans(
          text,
          spans.map((range) => ({ ...range, write: Md.bold })),
        ).replaceAll("*", ""),
      ).toBe(text);
    fc.assert(fc.property(fc.stringMatching(/^[a-c \n]{0,25}$/), fc.array(span), check), { seed: 1, numRuns: 200 });
  });
});
