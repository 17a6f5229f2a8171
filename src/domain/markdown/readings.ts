// CommonMark reads some characters against their writer's meaning: it takes the stars of `2*3*4` for emphasis, and
// does not close `**注意：**请`. This decides such characters from the word that they are in. All others are left to it.

/** How to read one character. A run of `*`, `_` or `~` has the same reading throughout. */
export const Reading = { commonMark: 0, literal: 1, opens: 2, closes: 3 } as const;
type Reading = (typeof Reading)[keyof typeof Reading];

/** A run of one delimiter, and the rest of its word on each side, up to `CONTEXT` characters. */
interface Run {
  readonly run: string;
  readonly before: string;
  readonly after: string;
}

const CONTEXT = 48;
const ASCII_PUNCTUATION = "!-/:-@[-`{-~";
/** Scripts that put no space between a word and its neighbours or particles. */
const UNSPACED = String.raw`\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{sc=Hang}\p{sc=Thai}\p{sc=Laoo}\p{sc=Khmr}\p{sc=Mymr}`;
const [ENDS_UNSPACED, STARTS_UNSPACED] = [new RegExp(`[${UNSPACED}]$`, "u"), new RegExp(`^[${UNSPACED}]`, "u")];
const [ENDS_WORD, STARTS_WORD] = [/[\p{L}\p{M}\p{N}]$/u, /^[\p{L}\p{N}]/u];

/** Code and autolinks are read before anything else, so nothing in them counts here. */
const VERBATIM = /\\[\\`]|`[^`\n]+`|<[a-z][\w+.-]{1,31}:[^\s<>]*>/gi;
const ESCAPE = new RegExp(String.raw`\\[${ASCII_PUNCTUATION}]`, "g");

/** A word has a path or a pattern in it if one of its backslashes cannot be meant as an escape. */
const UNESCAPED_PATH = new RegExp(
  [
    String.raw`\\[^\s${ASCII_PUNCTUATION}]|\\\.[\p{L}]`,
    String.raw`(?<![\p{L}\p{N}])[A-Za-z]:\\|(?<![\p{L}\p{N}\\.])\.\.?\\_|%\w{1,32}%\\_`,
  ].join("|"),
  "u",
);
const hasPath = (word: string): boolean =>
  UNESCAPED_PATH.test(word.replaceAll("\\\\", "//")) || /^\W{0,3}\\\\[\w.-]+\\[_$][\p{L}\p{N}]/u.test(word);

/** `__bold__` is bold, so the special names of Python, C and JavaScript have to be known. */
const SPECIAL_NAMES = new Set(
  `init main name file doc dict class all version author slots module path package spec builtins future pycache
  annotations bases mro new del repr str bytes format hash bool len iter next reversed contains call enter exit aenter
  aexit aiter anext await eq ne lt le gt ge add sub mul matmul truediv floordiv mod pow neg abs and or xor invert radd
  iadd int float index get set delete getattr getattribute setattr delattr dir getitem setitem delitem missing getstate
  setstate reduce copy deepcopy qualname wrapped cause context traceback debug import tablename proto tests mocks
  snapshots fixtures func attribute asm FILE LINE DATE TIME FUNCTION DIR CLASS METHOD NAMESPACE GNUC APPLE DEV linux`.split(
    /\s+/,
  ),
);

/** An underscore is part of a name if that name is special, or has a path, a dot or a call against its underscore. */
const underscoreIsLiteral = ({ run, before, after }: Run): boolean => {
  const [start = ""] = /[\p{L}\p{N}_]*$/u.exec(before) ?? [];
  const [end = ""] = /^[\p{L}\p{N}_]*/u.exec(after) ?? [];
  const [left, name, right] = [
    before.slice(0, before.length - start.length),
    start + run + end,
    after.slice(end.length),
  ];
  if (/^_+$/.test(name) || /^_[^_/]+_\/_[^_/]+_\W*$/.test(before + run + after)) return false;
  if (name.startsWith("_") && /(?:[\\/@]|[\p{L}\p{N})\]]\.)$/u.test(left)) return true;
  if (name.endsWith("_") && /^(?:\.[\p{L}\p{N}]|[(/\\])/u.test(right)) return true;
  const [, inner] = /^__([A-Za-z]\w*)__$/.exec(name) ?? [];
  return inner !== undefined && (SPECIAL_NAMES.has(inner) || inner.includes("_"));
};

/** Unpacked arguments: `*args`, `f(**options)`. */
const isUnpacking = ({ before, after }: Run): boolean =>
  !ENDS_WORD.test(before) &&
  !after.includes("*") &&
  (/^(?:kw)?args\b/.test(after) || (/\w\($/.test(before) && /^\w+[,)]/.test(after)));

/** A wildcard: `src/**\/*.ts`, `*.log`, `10.*.*.1`, `.*`, `COUNT(*)`. */
const isWildcard = ({ run, before, after }: Run): boolean => {
  const around = (before.at(-1) ?? " ") + (after[0] ?? " ");
  if (/^(?:[/\\][/\\.]|\(\)|\[\])$/.test(around)) return true;
  if (run === "**")
    return (
      (/^\/.*\/\*\*/.test(after) && !before.includes("*")) ||
      (/^\W?\*\*\/.*\/$/.test(before) && !STARTS_WORD.test(after))
    );
  if (run !== "*") return false;
  if (/^(?:""|''|\.\.|\.[\p{L}\p{N}])$/u.test(around) && !/^\W?\*[^*.]/.test(before)) return true;
  const isAlone = !(before + after).includes("*");
  return (
    (isAlone && (/[/\\_]$/.test(before) || /^(?:[/_]|\.[\p{L}\p{N}])/u.test(after))) ||
    (before === "" && after.startsWith("/*"))
  );
};

/** In a script without spaces, a product looks like emphasis. Only these signs tell them apart. */
const isUnspacedProduct = ({ before, after }: Run): boolean =>
  /[=＝+×÷]/.test(before + after) ||
  /^\p{L}\*\p{L}|^\d[^*]*\*\d/u.test(after) ||
  (/\p{L}\*\p{L}$/u.test(before) && STARTS_WORD.test(after)) ||
  (/\*\d[^*]*$/.test(before) && /^\d/.test(after));

/** A product or a power: `2*3`, `width*height`, `(a+b)*c`, `x**2`. */
const isOperator = (at: Run): boolean => {
  const { run, before, after } = at;
  if (!/[\p{L}\p{M}\p{N})\]%°]$/u.test(before) || !/^(?:[\p{L}\p{N}([√$€£]|[-.]\d)/u.test(after) || run.length > 2)
    return false;
  if (/\p{N}$/u.test(before) && /^\p{N}/u.test(after)) return true;
  // It closes the emphasis that its word began with, as in `**5**kg`.
  if (/^[^\p{L}\p{N}*]*(\*+)[^*]+$/u.exec(before)?.[1] === run) return false;
  if (ENDS_UNSPACED.test(before) || STARTS_UNSPACED.test(after)) return run === "*" && isUnspacedProduct(at);
  if (run === "*") return true;
  if (!/[\w)\]\p{sc=Greek}]$/u.test(before)) return false;
  return (
    /^(?:\d|[-.]\d|\([^\s)]*[-+*/\d])/.test(after) ||
    (/(?<![\p{L}\p{N}])\p{L}$/u.test(before) && /^\p{L}(?![\p{L}\p{N}])/u.test(after))
  );
};

/** CommonMark lets punctuation stand on the inner side of a delimiter only if a space is on the outer side. */
const looseReading = ({ run, before, after }: Run, isOpen: boolean): Reading => {
  const isUnspaced = ENDS_UNSPACED.test(before) || STARTS_UNSPACED.test(after);
  if (run.length === 1 && !isUnspaced) return Reading.commonMark;
  if (isOpen)
    return STARTS_WORD.test(after) && /(?:[:.!?%)\]"'`]|[^\p{ASCII}\p{Ps}])$/u.test(before)
      ? Reading.closes
      : Reading.commonMark;
  if (!ENDS_WORD.test(before) || after === "") return Reading.commonMark;
  if (/^(?:["`[$#(]|[^\p{ASCII}\p{L}\p{N}\p{Pe}\p{Po}])/u.test(after)) return Reading.opens;
  // `base**exponent` does not pair with another such word.
  return run === "**" && /\w$/.test(before) && /^\w[^*]*$/.test(after) ? Reading.literal : Reading.commonMark;
};

/** A line break, or a word that has a character to decide. */
const WORD = /\n|(?<!\S)[^\s\\*_~]*[\\*_~]\S*/g;
const RUN = /\*+|_+|~~+/g;
/** `handlers[name](event)` is no link. */
const INDEXED_CALL = /(?<=[\w\]])\[(?=[^[\]\n]{1,80}\]\((?![a-z]+:|www\.))/g;

/** The reading of each character of one block's inline text. */
export const readingsOf = (source: string): Uint8Array => {
  const readings = new Uint8Array(source.length);
  const text = source.replace(VERBATIM, (code) => (code.startsWith("\\") ? code : "`".repeat(code.length)));
  if (text.includes("](")) for (const { index } of text.matchAll(INDEXED_CALL)) readings[index] = Reading.literal;
  /** The delimiters that have been opened and not closed. */
  const open = new Set<string>();
  let lineHasPath = false;

  const readRun = (at: Run, start: number): Reading => {
    const { run, before, after } = at;
    if (run.startsWith("_")) return underscoreIsLiteral(at) ? Reading.literal : Reading.commonMark;
    if (run.startsWith("*") && (isWildcard(at) || isOperator(at) || isUnpacking(at))) return Reading.literal;
    const isOpen = open.has(run);
    // A space has slipped inside the closing stars: `**Note: **text`.
    const slipped =
      before === "" &&
      run === "**" &&
      (/[:：] $/.test(text.slice(start - 2, start)) || /^\n?$/.test(text.charAt(start + 2)));
    const reading = isOpen && slipped ? Reading.closes : looseReading(at, isOpen);
    if (reading === Reading.closes || (isOpen && before !== "")) open.delete(run);
    else if (reading !== Reading.literal && after !== "") open.add(run);
    return reading;
  };

  for (const { 0: written, index: wordStart } of text.matchAll(WORD)) {
    if (written === "\n") {
      lineHasPath = false;
      open.clear();
    }
    let word = written;
    if (written.includes("\\")) {
      // A path with spaces goes on in later words, as in `C:\My Files\_old`.
      const isPath: boolean = hasPath(written) || (lineHasPath && /[\p{L}\p{N})]\\(?:_|$)/u.test(written));
      lineHasPath ||= isPath;
      if (isPath) for (const { index } of written.matchAll(/\\/g)) readings[wordStart + index] = Reading.literal;
      else word = written.replace(ESCAPE, "''");
    }
    if (!/[*_~]/.test(word)) continue;
    for (const { 0: run, index } of word.matchAll(RUN)) {
      const [start, end] = [wordStart + index, index + run.length];
      const at = {
        run,
        before: word.slice(Math.max(0, index - CONTEXT), index),
        after: word.slice(end, end + CONTEXT),
      };
      readings.fill(readRun(at, start), start, start + run.length);
    }
  }
  return readings;
};
