// Neither database can store a lone surrogate, and Postgres cannot store NUL. Each is escaped as U+0001 and four hex
// digits, as is U+0001 itself. JSON already escapes all three, so in practice this affects only ids and keys.
// biome-ignore-all lint/suspicious/noControlCharactersInRegex: they are the subject here
const MARK = "\u0001";
const UNSTORABLE = /[\u0000\u0001\p{Cs}]/gu;
const MARKED = /\u0001([0-9a-f]{4})/g;
/** Matches escaped backslashes too, so that the text after one is not taken for an escape. */
const UNSTORABLE_IN_JSON = /\\\\|\\u(000[01]|d[89a-f][0-9a-f]{2})/g;

const isUnstorable = (value: unknown): boolean =>
  typeof value === "string" && (!value.isWellFormed() || value.includes("\u0000") || value.includes(MARK));

const toStored = (text: string): string =>
  text.replace(UNSTORABLE, (unit) => MARK + unit.charCodeAt(0).toString(16).padStart(4, "0"));

/** Applies `toStored` to every string inside JSON text, without parsing it. */
const jsonToStored = (json: string): string =>
  json.includes("\\u") ? json.replace(UNSTORABLE_IN_JSON, (all, hex) => (hex ? `\\u0001${hex}` : all)) : json;

/** Escapes a statement's parameters. `areJson` is for statements whose rows arrive as one JSON parameter. */
export const storedParams = (params: ReadonlyArray<unknown>, areJson: boolean): ReadonlyArray<unknown> =>
  areJson || params.some(isUnstorable)
    ? params.map((value) => (typeof value === "string" ? (areJson ? jsonToStored : toStored)(value) : value))
    : params;

export const fromStored = (text: string): string =>
  text.includes(MARK) ? text.replace(MARKED, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16))) : text;
