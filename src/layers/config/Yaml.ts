// Parses a config file into plain values, and refuses YAML that would be read differently from how it was meant.
import * as Either from "effect/Either";
import * as Predicate from "effect/Predicate";
import {
  type Document,
  type ErrorCode,
  isScalar,
  LineCounter,
  type Pair,
  parseDocument,
  type Scalar,
  visit,
} from "yaml";
import { ConfigError, configError } from "./decode.js";

type Environment = Readonly<Record<string, string | undefined>>;
type Path = ReadonlyArray<PropertyKey>;

// A variable is lifted out before parsing, since its braces are not YAML inside a list, and put back after, so that
// nothing in its value is ever read as YAML. The markers are noncharacters, which no text holds.
const VARIABLE = /\$\$\{|\$\{(?:[^{}\n"]*\})?/g;
const MARKER = /\uFDD0(\d+)\uFDD1/g;
const WELL_FORMED = /^\$\{([A-Za-z_]\w*)(?::-(.*))?\}$/;
const HOW_TO_NAME = `write a variable as \${NAME} or \${NAME:-default}`;

const QUOTE_IT = "Put the value in quotes";

/** YAML's own messages can quote the text, which may be a secret. */
const SYNTAX: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: "a backslash between double quotes starts an escape. Use single quotes",
  BAD_INDENT: "the indentation does not line up, or a bracket is not closed",
  BAD_SCALAR_START: `a value starts with a character that YAML reserves, such as @ or %. ${QUOTE_IT}`,
  BLOCK_AS_IMPLICIT_KEY: "a value holds a colon and a space, and needs quotes, or the next line is indented too far",
  DUPLICATE_KEY: "this key is given twice",
  MISSING_CHAR: "a quote, a bracket, a comma, or a colon with a space after it is missing",
  MULTILINE_IMPLICIT_KEY: "a key needs a colon and a space after it",
  MULTIPLE_DOCS: "a second document starts here",
  TAB_AS_INDENT: "YAML is indented with spaces, not tabs",
  TAG_RESOLVE_FAILED: `a value starts with !. ${QUOTE_IT}`,
};
const OTHER_SYNTAX = "this is not YAML or JSON. Check the indentation, and quote any value that starts with a symbol";

/** Characters that are picked up when copying from a web page. On a line that fails to parse, they are the likely cause. */
const PASTED: ReadonlyArray<readonly [RegExp, string]> = [
  [/^\s*```/, "this is a Markdown code fence. Remove it"],
  [/(^|\s)\/[/*]/, "a comment starts with #, in JSON too"],
  [/\u00A0/, "this holds a no-break space. Replace it with a plain one"],
];

const pastedIn = (text: string): string | undefined => PASTED.find(([pattern]) => pattern.test(text))?.[1];

const misreading = ({ value, type, comment, anchor }: Scalar): string | undefined => {
  if (value === null && anchor) return `a value starts with &. ${QUOTE_IT}`;
  if (value === null && /^[^\s#]/.test(comment ?? ""))
    return `a value starts with #, which makes a comment. ${QUOTE_IT}`;
  if (type !== "PLAIN" || typeof value !== "string") return undefined;
  if (/^[“”„‘’].*[“”‘’]$/.test(value)) return "a value is in curly quotes. Use straight ones";
  if (/^-\S+( -\S+)+$/.test(value)) return "each item of a list needs a dash and a space before it";
  return /^\$[A-Z_][A-Z\d_]*($|\/)/.test(value) ? `${HOW_TO_NAME}. If this is none, put it in quotes` : undefined;
};

/** Keys that hold prose, where "#general" or "#1" is meant as text and not as a comment. */
const PROSE: ReadonlyArray<unknown> = ["text", "prompt", "system", "description"];

/** YAML would silently drop part of these values. */
const lostPart = ({ key, value }: Pair): string | undefined => {
  if (value === null) return "between { and }, a key needs a colon and a space, and a value with a comma needs quotes";
  if (!isScalar(key) || !isScalar(value) || value.type !== "PLAIN" || !/^[^\s#]/.test(value.comment ?? ""))
    return undefined;
  const cut = PROSE.includes(key.value) || String(value.value).endsWith(",");
  return cut ? `a value holds #, which makes the rest of it a comment. ${QUOTE_IT}` : undefined;
};

const parse = (text: string): Document => {
  const lineCounter = new LineCounter();
  const refuse = (offset: number, problem: string | undefined): void => {
    if (problem) throw configError([`line ${lineCounter.linePos(offset).line}`], problem);
  };
  // Checking for repeated keys is left to the walk below: the library's way is quadratic.
  const options = { schema: "failsafe", customTags: ["null" as const], merge: true, uniqueKeys: false };
  const document = parseDocument(text, { ...options, prettyErrors: false, logLevel: "error", lineCounter });
  for (const { pos, code } of [...document.errors, ...document.warnings]) {
    const line = text.split("\n")[lineCounter.linePos(pos[0]).line - 1] ?? "";
    refuse(pos[0], pastedIn(line) ?? SYNTAX[code] ?? OTHER_SYNTAX);
  }
  const anchors = new Set<string | undefined>();
  visit(document, {
    Alias: (_, { range, source }) =>
      refuse(range?.[0] ?? 0, anchors.has(source) ? undefined : `a value starts with *. ${QUOTE_IT}`),
    Scalar: (_, node) => {
      anchors.add(node.anchor);
      refuse(node.range?.[0] ?? 0, misreading(node));
    },
    Seq: (_, { anchor }) => void anchors.add(anchor),
    Map: (_, { anchor, items }) => {
      anchors.add(anchor);
      const seen = new Set<unknown>();
      for (const pair of items) {
        const { key } = pair;
        if (!isScalar(key)) continue;
        refuse(
          key.range?.[0] ?? 0,
          seen.has(key.value) ? SYNTAX.DUPLICATE_KEY : (pastedIn(String(key.value)) ?? lostPart(pair)),
        );
        seen.add(key.value);
      }
    },
  });
  return document;
};

/** Leaving these out would drop an account or an agent, or widen a route to everyone. */
const mustHaveValue = ([section, ...rest]: Path): boolean =>
  section === "routes" ? rest.length === 2 : (section === "accounts" || section === "agents") && rest.length === 1;

/** Fills in variables, and leaves out keys that have no value. */
const expand = (value: unknown, at: Path, fill: (text: string, at: Path) => string): unknown => {
  const found = typeof value === "string" && value !== "" ? fill(value, at) || null : value;
  if (found === null && mustHaveValue(at)) throw configError(at, "has no value. Give it one, or remove it");
  if (Array.isArray(found)) {
    return found.map((item, index) => expand(item, [...at, index], fill)).filter(Predicate.isNotNull);
  }
  if (!Predicate.isRecord(found)) return found;
  // One rule may stand alone, without its list.
  const inside = at.length === 1 && at[0] === "routes" ? [...at, 0] : at;
  const entries = Object.entries(found).map(([key, item]) => {
    const name = fill(key, at);
    return [name, expand(item, [...inside, name], fill)];
  });
  return Object.fromEntries(entries.filter(([, item]) => item !== null));
};

const valueOfVariable = (written: string, at: Path, environment: Environment): string => {
  if (written.startsWith("$$")) return written.slice(1);
  const [, name, fallback] = WELL_FORMED.exec(written) ?? [];
  if (name === undefined) throw configError(at, `${HOW_TO_NAME}, and $\${ for those characters themselves`);
  const found = (Object.hasOwn(environment, name) && environment[name]) || fallback;
  if (found === undefined) throw configError(at, `the environment variable ${name} is not set, or is empty`);
  return found;
};

/** Every scalar is read as text, so that an id keeps its digits, its leading zeros and its plus sign. */
export const parseConfigText = (
  text: string,
  environment: Environment,
  pick: (whole: unknown) => unknown = (whole) => whole,
): Either.Either<unknown, ConfigError> =>
  Either.try({
    try: () => {
      const variables: Array<string> = [];
      const lifted = text
        .replace(/\r\n?/g, "\n")
        .replace(VARIABLE, (written) => `\uFDD0${variables.push(written) - 1}\uFDD1`);
      return expand(pick(parse(lifted).toJS() ?? {}), [], (value, at) =>
        value.replace(MARKER, (_, index) => valueOfVariable(variables[Number(index)] ?? "", at, environment)),
      );
    },
    catch: (cause) =>
      cause instanceof ConfigError ? cause : new ConfigError({ message: "it is nested or aliased too deeply" }),
  });
