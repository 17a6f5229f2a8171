// Finds a waiting turn from its question, and holds a question's answer until that turn has read it.
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { hasMessage, isWork, type MessageRecord } from "../../../domain/inbox/InboxRecord.js";
import { type AskedQuestion, openQuestion } from "../../../domain/turn/Journal.js";
import { Answer } from "../../../domain/turn/Question.js";
import type { Change, Changes } from "../../ports/store/Change.js";
import type { InboxService } from "../../ports/store/Inbox.js";
import type { StoreError } from "../../ports/store/StoreError.js";
import type { ValuesService } from "../../ports/store/Values.js";
import { valueTable } from "../../ports/store/ValueTable.js";

const HOUR = 60 * 60 * 1000;
/** An answer waits this long for its turn, whose account may be paused. */
const UNREAD_ANSWER_LIFE_MS = 30 * 24 * HOUR;
const MAX_LISTED = 1000;
/** SQLite blocks the process while it reads, so other work gets a turn after this many records. */
const READ_AT_ONCE = 100;

/** Both hold the id of the turn that asked: one by that id, and one for each chat by the question's code. */
const AllQuestions = valueTable("open question", Schema.String);
const ChatQuestions = valueTable("chat question", Schema.String);
/** By code: private questions, which can also be answered in a direct chat whose id is not known in advance. */
const PrivateQuestions = valueTable("private question", Schema.String);

/** The first to claim a question's outcome decides it. `eventKey` recognises that event if it is delivered again. */
const Outcome = Schema.Struct({ answer: Schema.optional(Answer), eventKey: Schema.optional(Schema.String) });
type Outcome = typeof Outcome.Type;
const Outcomes = valueTable("question outcome", Outcome);

interface Stores {
  readonly inbox: InboxService;
  readonly values: ValuesService;
}

export interface WaitingQuestion {
  readonly record: MessageRecord;
  readonly asked: AskedQuestion;
}

export const questionKey = (turnId: string, code: string): string => `waybill:question:${code}:${turnId}`;

export const indexQuestion = (turnId: string, { account, to, code, expiresAt, privateTo }: AskedQuestion): Changes => [
  AllQuestions.put(turnId, turnId, expiresAt),
  ChatQuestions.partition(account, to).put(code, turnId, expiresAt),
  ...(privateTo === undefined ? [] : [PrivateQuestions.partition(account).put(code, turnId, expiresAt)]),
];

/** The outcome stays claimed for a while without its content, so that an answer already on its way cannot claim it. */
export const closeQuestion = (turnId: string, asked: AskedQuestion, now: number, eventKey?: string): Changes => [
  AllQuestions.remove(turnId),
  ChatQuestions.partition(asked.account, asked.to).remove(asked.code),
  ...(asked.privateTo === undefined ? [] : [PrivateQuestions.partition(asked.account).remove(asked.code)]),
  Outcomes.partition(asked.account).put(asked.code, { eventKey }, now + HOUR),
];

const claimOf = ({ account, code }: AskedQuestion, outcome: Outcome, now: number): Change =>
  Outcomes.partition(account).claim(code, outcome, now, now + UNREAD_ANSWER_LIFE_MS);

/** Returns false if another outcome came first. */
export const claimOutcome = (
  values: ValuesService,
  asked: AskedQuestion,
  outcome: Outcome,
  now: number,
): Effect.Effect<boolean, StoreError> =>
  values.commit([claimOf(asked, outcome, now)]).pipe(
    Effect.as(true),
    Effect.catchTag("Conflict", () => Effect.succeed(false)),
  );

export const readOutcome = (
  values: ValuesService,
  { account, code }: Pick<AskedQuestion, "account" | "code">,
): Effect.Effect<Outcome | undefined, StoreError> => Outcomes.partition(account).get(values, code);

/** The indexes can outlive a turn that an operator ended, so its record has the last word. */
const stillWaiting = (
  inbox: InboxService,
  turnIds: ReadonlyArray<string>,
): Effect.Effect<ReadonlyArray<WaitingQuestion>, StoreError> =>
  Effect.map(Effect.forEach(turnIds, inbox.get), (records) =>
    records.flatMap((record) => {
      const asked = openQuestion(record?.journal);
      return record && asked && isWork(record) && hasMessage(record) ? [{ record, asked }] : [];
    }),
  );

/** The open questions of a chat, or only the one with this code. */
export const questionsInChat = Effect.fnUntraced(function* (
  { inbox, values }: Stores,
  account: string,
  chatId: string,
  code?: string,
): Effect.fn.Return<ReadonlyArray<WaitingQuestion>, StoreError> {
  const table = ChatQuestions.partition(account, chatId);
  if (code === undefined) {
    const rows = yield* table.list(values, MAX_LISTED);
    return yield* stillWaiting(inbox, [...new Set(rows.map(({ value }) => value))]);
  }
  const turnId = yield* table.get(values, code);
  return (yield* stillWaiting(inbox, turnId ? [turnId] : [])).filter(({ asked }) => asked.code === code);
});

/** The open question with this code, if it was asked of this person privately. */
export const privateQuestion = Effect.fnUntraced(function* (
  { inbox, values }: Stores,
  account: string,
  senderId: string,
  code: string,
): Effect.fn.Return<WaitingQuestion | undefined, StoreError> {
  const turnId = yield* PrivateQuestions.partition(account).get(values, code);
  const open = yield* stillWaiting(inbox, turnId ? [turnId] : []);
  return open.find(({ asked }) => asked.code === code && asked.privateTo === senderId);
});

/** Oldest turn first. */
export const allOpenQuestions = (
  { inbox, values }: Stores,
  limit: number,
): Effect.Effect<ReadonlyArray<WaitingQuestion>, StoreError> =>
  AllQuestions.list(values, limit).pipe(
    Effect.map((rows) =>
      Arr.chunksOf(
        rows.map(({ value }) => value),
        READ_AT_ONCE,
      ),
    ),
    Effect.flatMap(
      Effect.forEach((turnIds, index) =>
        index === 0 ? stillWaiting(inbox, turnIds) : Effect.delay(stillWaiting(inbox, turnIds), 1),
      ),
    ),
    Effect.map(Arr.flatten),
  );
