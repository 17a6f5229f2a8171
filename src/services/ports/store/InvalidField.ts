import { ArrayFormatter, type ParseError } from "effect/ParseResult";

/** Names the field that failed to parse. The error's own message quotes the value, which may be a person's text. */
export const invalidField = (error: ParseError): string => {
  const [issue] = ArrayFormatter.formatErrorSync(error);
  const field = issue?.path.length ? issue.path.join(".") : "it";
  return `${field} is ${issue?._tag === "Missing" ? "missing" : "not valid"}`;
};
