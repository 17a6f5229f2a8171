// Rendering keeps what a path, a sum or an identifier says, and emphasis that was meant is emphasis.
import * as fc from "effect/FastCheck";
import { describe, expect, it } from "vitest";
import { parseMarkdown, toMarkup } from "../../../src/domain/markdown/index.js";
import { seeded } from "./arbitraries.js";

const read = (text) =>
  toMarkup(parseMarkdown(text), { bold: (it) => `⟦${it}⟧`, italic: (it) => `⟨${it}⟩`, strike: (it) => `⟪${it}⟫` });

const oneOf = (...items) => fc.constantFrom(...items);
const some = (item, minLength = 1) => fc.array(item, { minLength, maxLength: 4 });
const joined = (...parts) => fc.tuple(...parts).map((all) => all.flat().join(""));

const NAMES = ["ada", "Users", "отчёт", "文档", "v2", "my_app"];
const folder = oneOf(...NAMES, ".ssh", "_build", "__pycache__", "$Recycle.Bin", "(old)", "#1", "[2026]", "_a_");
const file = oneOf("a.txt", "__init__.py", "_config.yml", "*.log", ".env", "_draft_.md");
const windowsPath = joined(
  oneOf("C:\\", "d:\\", "\\\\files\\team\\", "..\\src\\", "%TEMP%\\x\\"),
  some(joined(folder, oneOf("\\")), 0),
  fc.oneof(file, oneOf("")),
);
const unixPath = joined(
  oneOf("/", "~/", "src/", "./"),
  some(joined(fc.oneof(folder, oneOf("*", "**")), oneOf("/")), 0),
  file,
);
const operand = oneOf("2", "10", "3.5", "x", "width", "цена", "α", "٣", "(a+b)", "f(x)", "n[0]");
const product = joined(operand, some(joined(oneOf("*", "*", " * "), operand)));
const power = joined(oneOf("2", "x", "(a+b)", "base"), some(oneOf("**2", "**10", "**-1", "**0.5")));
const identifier = oneOf(
  ...[
    "__init__",
    "__name__",
    "__init__.py",
    "obj.__custom__",
    "__post_init__",
    "__run__()",
    "self._x",
    "MAX_SIZE",
    "a_b_c",
  ],
  ...[
    "COUNT(*)",
    "*.ts",
    "lib/*",
    "**/dist/**",
    "10.*.*.1",
    "test_*.py",
    "f(**kwargs)",
    "handlers[name](event)",
    "\\d+\\.\\d+",
  ],
);
const literal = fc.oneof(windowsPath, unixPath, product, power, identifier);

describe("paths, sums and identifiers", () => {
  it("are unchanged in prose, however many there are", () => {
    const prose = joined(
      oneOf("Open ", "打开 "),
      some(joined(literal, oneOf(" and ", ", then ", "\nor ", " и "))),
      oneOf("end"),
    );
    fc.assert(
      fc.property(prose, (text) => void expect(read(text)).toBe(text)),
      { ...seeded, numRuns: 2000 },
    );
  });

  it("are unchanged inside and beside emphasis", () => {
    const same = (text) => {
      expect(read(`**see ${text} now**`)).toBe(`⟦see ${text} now⟧`);
      expect(read(`*a* ${text} **b** ${text} _c_`)).toBe(`⟨a⟩ ${text} ⟦b⟧ ${text} ⟨c⟩`);
    };
    fc.assert(fc.property(literal, same), seeded);
  });

  it.each([
    "C:\\My Files\\_old",
    "体积是长*宽*高",
    "总价=单价*数量*折扣",
    "3米*4米*5米",
    "x**y + a**b",
    "base**exp or top**n2",
    "f(**a, **b)",
    "*/5 and */*",
  ])("%s is unchanged", (text) => expect(read(text)).toBe(text));
});

describe("emphasis", () => {
  it("holds in any script, with punctuation inside it and no space outside", () => {
    const inner = oneOf(
      "重点",
      "注意：",
      "「重点」",
      "（ちゅうい）",
      "“引用”",
      "중요(필수)",
      "สำคัญ!",
      "50%",
      "API",
      '"quoted"',
      "两个 词。",
    );
    const marks = oneOf(["**", "⟦", "⟧"], ["~~", "⟪", "⟫"]);
    const span = fc.tuple(
      oneOf("这是", "これは", "이것은", "นี่คือ"),
      inner,
      oneOf("内容", "です", "입니다", "。", " next "),
      marks,
    );
    const holds = (spans) => {
      const written = spans.map(([a, text, b, [mark]]) => a + mark + text + mark + b).join("");
      expect(read(written)).toBe(
        spans
          .map(([a, text, b, [, open, close]]) => a + open + text + close + b)
          .join("")
          .trim(),
      );
    };
    fc.assert(fc.property(some(span), holds), seeded);
  });

  it.each([
    ["**Note:**text **5**kg un**believ**able", "⟦Note:⟧text ⟦5⟧kg un⟦believ⟧able"],
    ["**Note: **text", "⟦Note:⟧ text"],
    ["__bold__ _it_. *a*/*b* **a**/**b** ***c***", "⟦bold⟧ ⟨it⟩. ⟨a⟩/⟨b⟩ ⟦a⟧/⟦b⟧ ⟨⟦c⟧⟩"],
    ["这是*重点*内容 ו**שתי מילים**", "这是⟨重点⟩内容 ו⟦שתי מילים⟧"],
    ["**C:\\dir\\** **/etc/hosts** **.NET Core** **2*3** *a.*", "⟦C:\\dir\\⟧ ⟦/etc/hosts⟧ ⟦.NET Core⟧ ⟦2*3⟧ ⟨a.⟩"],
    ["\\*not\\* snake\\_case C:\\\\Users\\\\ada", "*not* snake_case C:\\Users\\ada"],
  ])("reads %j", (text, expected) => expect(read(text)).toBe(expected));
});
