// `Schema.is` builds a copy of the value and a result for each field. On every write, that was 15% of a send's CPU.
import * as Either from "effect/Either";
import { constFalse } from "effect/Function";
import * as Option from "effect/Option";
import type { ParseError } from "effect/ParseResult";
import * as Schema from "effect/Schema";
import * as SchemaAST from "effect/SchemaAST";

type Guard = (value: unknown) => boolean;

/** An `exact` guard accepts only what decoding would give back unchanged: no unknown field, and nothing to transform. */
type Mode = "tolerant" | "exact";

/** Ends the search in a value that refers to itself. */
const MAX_DEPTH = 32;

const isPlainObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;

/** True if JSON keeps the value as it is. */
const isPlainJson = (value: unknown, depth = 0): boolean => {
  if (typeof value === "string" || typeof value === "boolean" || value === undefined || value === null) return true;
  if (typeof value !== "object") return Number.isFinite(value);
  if (depth > MAX_DEPTH) return false;
  if (Array.isArray(value)) return value.every((item) => isPlainJson(item, depth + 1));
  if (!isPlainObject(value)) return false;
  for (const key in value) if (!isPlainJson(value[key], depth + 1)) return false;
  return true;
};

const structGuard = ({ propertySignatures }: SchemaAST.TypeLiteral, mode: Mode): Guard => {
  const fields = new Map(
    propertySignatures.map(({ name, type, isOptional }) => [name, { matches: guardOf(type, mode), isOptional }]),
  );
  const required = propertySignatures.filter(({ isOptional }) => !isOptional).length;
  return (value) => {
    if (!isPlainObject(value)) return false;
    let found = 0;
    for (const key in value) {
      const item = value[key];
      if (item === undefined && mode === "tolerant") continue;
      const field = fields.get(key);
      if (field === undefined ? mode === "exact" || !isPlainJson(item) : !field.matches(item)) return false;
      if (field?.isOptional === false) found++;
    }
    return found === required;
  };
};

const arrayGuard =
  (matches: Guard): Guard =>
  (value) => {
    if (!Array.isArray(value)) return false;
    for (const item of value) if (item === undefined || !matches(item)) return false;
    return true;
  };

const recordGuard =
  (matches: Guard): Guard =>
  (value) =>
    isPlainObject(value) && !Object.hasOwn(value, "__proto__") && Object.values(value).every((item) => matches(item));

const unionGuard =
  (members: ReadonlyArray<Guard>): Guard =>
  (value) => {
    for (const matches of members) if (matches(value)) return true;
    return false;
  };

/** Tuples and whatever else is rare are left to Schema. */
const schemaGuard = (ast: SchemaAST.AST, mode: Mode): Guard => {
  if (mode === "exact") return constFalse;
  let is: Guard | undefined;
  return (value) => {
    is ??= Schema.is(Schema.make(ast));
    return isPlainJson(value) && is(value);
  };
};

const guardOf = (ast: SchemaAST.AST, mode: Mode): Guard => {
  // What an exact guard accepts is valid under any options.
  if (mode === "tolerant" && Option.isSome(SchemaAST.getParseOptionsAnnotation(ast)))
    return unionGuard([guardOf(ast, "exact"), schemaGuard(ast, mode)]);
  switch (ast._tag) {
    case "StringKeyword":
      return (value) => typeof value === "string";
    case "NumberKeyword":
      return Number.isFinite;
    case "BooleanKeyword":
      return (value) => typeof value === "boolean";
    case "UnknownKeyword":
      return isPlainJson;
    case "Literal":
      return (value) => value === ast.literal;
    case "UndefinedKeyword":
      return mode === "exact" ? (value) => value === undefined : constFalse;
    case "Refinement": {
      const matches = guardOf(ast.from, mode);
      return (value) => matches(value) && Option.isNone(ast.filter(value, {}, ast));
    }
    case "Union": {
      // A member that transforms could be the one that Schema picks, so a match with a later one proves nothing.
      const last =
        mode === "exact" ? ast.types.findIndex((member) => SchemaAST.encodedBoundAST(member) !== member) : -1;
      return unionGuard(ast.types.slice(0, last === -1 ? undefined : last + 1).map((member) => guardOf(member, mode)));
    }
    case "TypeLiteral": {
      const [index, ...others] = ast.indexSignatures;
      if (index === undefined) return structGuard(ast, mode);
      const isRecord =
        SchemaAST.isStringKeyword(index.parameter) && others.length + ast.propertySignatures.length === 0;
      return isRecord ? recordGuard(guardOf(index.type, mode)) : schemaGuard(ast, mode);
    }
    case "TupleType": {
      const [items] = ast.elements.length === 0 && ast.rest.length === 1 ? ast.rest : [];
      return items ? arrayGuard(guardOf(items.type, mode)) : schemaGuard(ast, mode);
    }
    default:
      return schemaGuard(ast, mode);
  }
};

/**
 * True only for a value that JSON keeps as it is and that matches the schema. As in JSON, a field that is `undefined`
 * counts as absent. False proves nothing, so the caller then asks Schema, which also says what is wrong.
 */
export const jsonGuard = <A, I>(schema: Schema.Schema<A, I>): ((value: unknown) => value is A) => {
  let matches: Guard | undefined;
  return (value): value is A => {
    matches ??= guardOf(SchemaAST.typeAST(schema.ast), "tolerant");
    return matches(value);
  };
};

/** `Schema.is`, for a value that is checked with every message and is usually plain JSON. */
export const quickIs = <A, I>(schema: Schema.Schema<A, I>): ((value: unknown) => value is A) => {
  const isValidJson = jsonGuard(schema);
  let is: Guard | undefined;
  return (value): value is A => {
    if (isValidJson(value)) return true;
    is ??= Schema.is(schema);
    return is(value);
  };
};

const exactGuards = new WeakMap<SchemaAST.AST, Guard>();

/** True only for plain JSON that is valid and needs no decoding. False proves nothing. */
export const isDecoded = <A, I>({ ast }: Schema.Schema<A, I>, value: unknown): value is A => {
  let matches = exactGuards.get(ast);
  if (matches === undefined) {
    matches = guardOf(ast, "exact");
    exactGuards.set(ast, matches);
  }
  return matches(value);
};

/** `Schema.decodeUnknownEither`, which makes no copy of a value that needs no decoding. */
export const quickDecode = <A, I>(schema: Schema.Schema<A, I>, value: unknown): Either.Either<A, ParseError> =>
  isDecoded(schema, value) ? Either.right(value) : Schema.decodeUnknownEither(schema)(value);
