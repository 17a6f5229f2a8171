// What is wrong with input that a person wrote, in words that name the key and never repeat its value.
import * as Either from "effect/Either";
import * as ParseResult from "effect/ParseResult";
import * as Predicate from "effect/Predicate";
import type * as Schema from "effect/Schema";
import * as SchemaAST from "effect/SchemaAST";
import { distance } from "fastest-levenshtein";
import { isDecoded } from "./JsonGuard.js";

export interface Problem {
  readonly path: ReadonlyArray<string>;
  readonly message: string;
}

export const MAX_PROBLEMS = 20;
/** Finding every problem costs far more than finding one, so input with more values than this is told its first. */
const MAX_VALUES_EXPLAINED = 5000;
const MAX_NAME_LENGTH = 80;
const MAX_NAMES_LISTED = 60;

const squashed = (name: string): string =>
  name
    .slice(0, MAX_NAME_LENGTH)
    .toLowerCase()
    .replace(/[-_\s]/g, "");

const letters = (name: string): string => [...name].sort().join("");

/** Two letters swapped are one slip, not two. */
const slips = (a: string, b: string): number => distance(a, b) - Number(a !== b && letters(a) === letters(b));

/** A sentence that offers the name most likely meant, or lists them all. */
export const suggestion = (given: string, known: ReadonlyArray<string>): string => {
  if (known.length === 0) return "There are none";
  const gaps = known.map((name) => slips(squashed(given), squashed(name)));
  const least = gaps.reduce((a, b) => Math.min(a, b));
  const nearest =
    least <= Math.max(1, Math.min(3, given.length / 3))
      ? known[gaps.indexOf(least)]
      : known.find((name) => name.length > 3 && squashed(given).includes(squashed(name)));
  if (nearest !== undefined) return `Did you mean "${nearest}"?`;
  return `Expected one of: ${known.slice(0, MAX_NAMES_LISTED).join(", ")}${known.length > MAX_NAMES_LISTED ? ", …" : ""}`;
};

const describe = (issue: ParseResult.ArrayFormatterIssue, siblings: ReadonlyArray<string>): string => {
  if (issue._tag === "Missing") return "is required";
  if (issue._tag === "Unexpected") {
    const known = Array.from(issue.message.matchAll(/"([^"]+)"/g), ([, name = ""]) => name);
    return `is not a known key. ${suggestion(String(issue.path.at(-1)), issue.path.length === 1 ? [...known, ...siblings] : known)}`;
  }
  return issue.message
    .replace(/, actual .*$/s, "")
    .replace(/^Expected (\{|Struct ).*/s, "expected keys with values")
    .replace(/^Expected (Readonly)?Array<.*/s, "expected a list")
    .replace(/^Expected/, "expected");
};

const isSmall = (value: unknown): boolean => {
  const found = [value];
  for (const item of found) {
    const inside = ArrayBuffer.isView(item) || !Predicate.isObject(item) ? [] : Object.values(item);
    if (found.length + inside.length > MAX_VALUES_EXPLAINED) return false;
    found.push(...inside);
  }
  return true;
};

export const problemsOf = (
  issues: ReadonlyArray<ParseResult.ArrayFormatterIssue>,
  siblings: ReadonlyArray<string> = [],
): ReadonlyArray<Problem> => {
  const found = issues.slice(0, 10 * MAX_PROBLEMS).map((issue) => ({ issue, name: `${issue.path.join(".")}.` }));
  // A union reports each of its members. The one that got furthest is the one that was meant.
  return found
    .filter(
      ({ name }, index) => !found.some((other, at) => (other.name === name ? at < index : other.name.startsWith(name))),
    )
    .slice(0, MAX_PROBLEMS)
    .map(({ issue }) => ({
      path: issue.path.map((key) => String(key).slice(0, MAX_NAME_LENGTH)),
      message: describe(issue, siblings),
    }));
};

/** Effect takes an empty struct to allow anything. Here it has no keys. */
export const hasNoKeys = (ast: SchemaAST.AST): boolean =>
  SchemaAST.isTypeLiteral(ast) && ast.propertySignatures.length + ast.indexSignatures.length === 0;

/** `structuredClone` takes longer than decoding would. */
const copyOfJson = <A>(value: A): A => {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(copyOfJson) as A;
  const copy = { ...value };
  for (const key in copy) if (typeof copy[key] === "object") copy[key] = copyOfJson(copy[key]);
  return copy;
};

/** Refuses unknown keys, since a misspelt one would otherwise be a setting silently ignored. It gives a copy. */
export const decodeStrictly = <A, I>(
  schema: Schema.Schema<A, I>,
  value: unknown,
  siblings: ReadonlyArray<string> = [],
): Either.Either<A, ReadonlyArray<Problem>> => {
  if (isDecoded(schema, value)) return Either.right(copyOfJson(value));
  const stray = hasNoKeys(schema.ast) && Predicate.isRecord(value) ? Object.keys(value).slice(0, MAX_PROBLEMS) : [];
  if (stray.length > 0) {
    return Either.left(
      problemsOf(
        stray.map((key) => ({ _tag: "Unexpected", path: [key], message: "" })),
        siblings,
      ),
    );
  }
  const decode = (errors: "first" | "all"): Either.Either<A, ParseResult.ParseIssue> =>
    ParseResult.decodeUnknownEither(schema)(value, { errors, onExcessProperty: "error" });
  return Either.mapLeft(
    Either.orElse(decode("first"), (first) => (isSmall(value) ? decode("all") : Either.left(first))),
    (issue) => problemsOf(ParseResult.ArrayFormatter.formatIssueSync(issue), siblings),
  );
};

export const problemsInWords = (problems: ReadonlyArray<Problem>): string =>
  problems.map(({ path, message }) => (path.length === 0 ? message : `"${path.join(".")}" ${message}`)).join("\n");
