// Agent events as JSON: files travel as base64, and null stands for a key that is left out.
import * as Either from "effect/Either";
import * as ParseResult from "effect/ParseResult";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import { AttachmentInput } from "../../domain/message/Content.js";
import { type AgentError, AgentEvent } from "../../domain/turn/AgentEvent.js";
import { agentError, type DecodedEvents } from "./endpoint.js";

const { optional } = Schema;
const [Text, Block, Progress, Media, Approval, Question, Handoff, Final] = AgentEvent.members;
const MAX_DEPTH = 6;

const Attachment = Schema.Struct({ ...AttachmentInput.fields, content: optional(Schema.Uint8ArrayFromBase64) }).pipe(
  Schema.filter(({ content, url }) => (content === undefined) !== (url === undefined)),
);
const JsonFinal = Schema.Struct({ ...Final.fields, attachments: optional(Schema.Array(Attachment)) });
const JsonMedia = Schema.Struct({ ...Media.fields, attachment: Attachment });
const JsonEvent = Schema.Union(Text, Block, Progress, JsonMedia, Approval, Question, Handoff, JsonFinal);
const Answer = Schema.Struct({
  ...JsonFinal.omit("type").fields,
  blocks: optional(Schema.Array(Schema.String)),
  approval: optional(Approval.omit("type")),
  question: optional(Question.omit("type")),
  handoff: optional(Handoff.omit("type")),
});

const withoutNulls = (value: unknown, depth = 0): unknown => {
  if (depth > MAX_DEPTH) return value;
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item, depth + 1));
  if (!Predicate.isRecord(value)) return value;
  const entries = Object.entries(value).filter(([, item]) => item !== null);
  return Object.fromEntries(entries.map(([key, item]) => [key, withoutNulls(item, depth + 1)]));
};

/** Names the place of a mistake and never its value. */
const decode = <A, I>(schema: Schema.Schema<A, I>, what: string, value: unknown): Either.Either<A, AgentError> =>
  Either.mapLeft(Schema.decodeUnknownEither(schema)(withoutNulls(value)), (error) => {
    const path = ParseResult.ArrayFormatter.formatErrorSync(error)[0]?.path.join(".");
    return agentError(`The agent's ${what} is not valid${path ? ` at ${path}` : ""}`);
  });

export const decodeEvent = (type: string, value: unknown): Either.Either<AgentEvent, AgentError> =>
  decode(JsonEvent, "waybill event", { ...(Predicate.isRecord(value) ? value : { text: value }), type });

export const decodeAnswer = (value: unknown): DecodedEvents => {
  // `{"reply": "…"}` is a mistake, and must not pass for silence.
  const keys = Predicate.isRecord(value) ? Object.keys(value) : undefined;
  if (keys === undefined || (keys.length > 0 && !keys.some((key) => Object.hasOwn(Answer.fields, key)))) {
    return Either.left(agentError('The agent\'s answer must be a JSON object such as {"text": "Hello"}'));
  }
  return Either.map(decode(Answer, "answer", value), ({ blocks = [], approval, question, handoff, ...final }) => {
    // An approval is sent at once, so the text that leads up to it must go first.
    const { text: leadIn, ...rest } =
      approval && final.format !== "plain" && !final.privateTo ? final : { ...final, text: undefined };
    return [
      ...[...blocks, ...(leadIn ? [leadIn] : [])].map((text): AgentEvent => ({ type: "block", text })),
      ...(approval ? [{ type: "approval" as const, ...approval }] : []),
      ...(question ? [{ type: "question" as const, ...question }] : []),
      ...(handoff ? [{ type: "handoff" as const, ...handoff }] : []),
      { type: "final", ...(leadIn ? rest : final) },
    ];
  });
};
