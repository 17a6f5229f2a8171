// Checks each change before it reaches a store, so that whatever is written can be read back.
import * as Either from "effect/Either";
import type { ParseError } from "effect/ParseResult";
import * as Schema from "effect/Schema";
import { InboxRecord } from "../../../domain/inbox/InboxRecord.js";
import { DurableSendIntent } from "../../../domain/intent/Intent.js";
import { jsonGuard } from "../../../domain/JsonGuard.js";
import { MessageOrigin } from "../../../domain/message/Origin.js";
import { additionsTo } from "../../../domain/turn/Journal.js";
import { TranscriptEntry } from "../../../domain/turn/Transcript.js";
import type { Change, Changes } from "./Change.js";
import { invalidField } from "./InvalidField.js";
import { UnstorableRecord } from "./StoreError.js";

/** Returns what is wrong with a value, if anything. */
type Check = (value: unknown) => string | undefined;

const checkAgainst = <A, I>(what: string, schema: Schema.Schema<A, I>): Check => {
  const isValidJson = jsonGuard(schema);
  let validator: ((value: unknown) => Either.Either<A, ParseError>) | undefined;
  return (value) => {
    if (isValidJson(value)) return undefined;
    validator ??= Schema.validateEither(schema);
    const validate = validator;
    return Either.match(
      Either.try((): unknown => JSON.parse(JSON.stringify(value))),
      {
        onLeft: () => `${what}: it holds a BigInt, a cycle or something else that JSON cannot`,
        onRight: (stored) =>
          Either.match(validate(stored), {
            onLeft: (error) => `${what}: ${invalidField(error)}`,
            onRight: () => undefined,
          }),
      },
    );
  };
};

/** For an update, which has only some of the fields. The schema is derived at first use, to keep the start short. */
const checkFieldsAgainst = <A, I>(what: string, schema: Schema.Schema<A, I>): Check => {
  let check: Check | undefined;
  return (value) => {
    check ??= checkAgainst(what, Schema.partial(schema));
    return check(value);
  };
};

/** `before` was checked when it was written, so an update pays only for the fields that it replaces. */
const changedFields = <A extends object>(before: A, after: A): Partial<A> => {
  const changed: Partial<A> = {};
  for (const key in after) if (after[key] !== before[key]) changed[key] = after[key];
  return changed;
};

/** A long message gains its receipts one at a time, and only the new ones are checked. */
const changedIntentFields = (before: DurableSendIntent, after: DurableSendIntent): Partial<DurableSendIntent> => {
  const changed = changedFields(before, after);
  const known = before.parts.length;
  return changed.parts && known > 0 && changed.parts[known - 1] === before.parts[known - 1]
    ? { ...changed, parts: changed.parts.slice(known) }
    : changed;
};

/** The same goes for a turn's steps. */
const changedEventFields = (before: InboxRecord, after: InboxRecord): Partial<InboxRecord> => {
  const changed = changedFields(before, after);
  const additions = changed.journal && before.journal && additionsTo(before.journal, changed.journal);
  return additions ? { ...changed, journal: additions } : changed;
};

const intent = checkAgainst("message", DurableSendIntent);
const intentFields = checkFieldsAgainst("message", DurableSendIntent);
const event = checkAgainst("inbound event", InboxRecord);
const eventFields = checkFieldsAgainst("inbound event", InboxRecord);
const transcript = checkAgainst("transcript", Schema.Array(TranscriptEntry));
const receipt = checkAgainst(
  "receipt",
  Schema.Struct({ platformMessageId: Schema.String, targetId: Schema.String, origin: Schema.optional(MessageOrigin) }),
);
const value = checkAgainst(
  "value",
  // JSON turns an infinite expiry into null, which means the same.
  Schema.Struct({ scope: Schema.String, key: Schema.String, expiresAt: Schema.optional(Schema.NullOr(Schema.Number)) }),
);

const problemWith = (change: Change): string | undefined => {
  switch (change._tag) {
    case "InsertIntent":
      return intent(change.intent);
    case "UpdateIntent":
      return intentFields(changedIntentFields(change.before, change.after));
    case "InsertEvent":
      return event(change.record);
    case "UpdateEvent":
      return eventFields(changedEventFields(change.before, change.after));
    case "RecordReceipt":
      return receipt(change.entry);
    case "AppendTranscript":
    case "AmendTranscript":
      return transcript(change.entries);
    case "PutValue":
    case "ClaimValue":
    case "RemoveValue":
      return value(change);
    // These carry nothing from a plugin or an agent.
    case "ConsumeHistory":
    case "ClearTranscript":
    case "Fence":
      return undefined;
  }
};

/** Returns the error for the first change that cannot be stored, if there is one. */
export const validateChanges = (changes: Changes): UnstorableRecord | undefined => {
  for (const change of changes) {
    const problem = problemWith(change);
    if (problem !== undefined) return new UnstorableRecord({ message: `The store cannot hold this ${problem}` });
  }
  return undefined;
};
