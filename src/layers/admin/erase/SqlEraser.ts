// Erases a sender or an account from the SQL store. If it is interrupted, running it again finishes the job.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type { ErasedCounts } from "../../../domain/admin/Erase.js";
import { forgetIdentity } from "../../../services/account/Identity.js";
import { type AdminReturn, requireQueries } from "../../../services/admin/AdminContext.js";
import { deleteChannelCopies } from "../../../services/admin/DeleteChannelCopies.js";
import type { Erasure } from "../../../services/admin/Erase.js";
import { noteErasure } from "../../../services/inbound/ErasedKeys.js";
import { aliasesOf } from "../../../services/outbound/ChatAliases.js";
import { Values } from "../../../services/ports/store/Values.js";
import type { DatabaseService } from "../../storage/Database.js";
import type { SqlConnection } from "../../storage/queries/Paging.js";
import { makeSqlClient } from "../../storage/SqlClient.js";
import { eraseEvents, eraseIntents, eraseQuotes, findEvents, findPerson } from "./Records.js";
import { eraseFromAnswers, eraseFromChains } from "./References.js";
import { addId, isSubjectsCopy, type Subject } from "./Subject.js";
import { deleteWhereIn, eraseLogEvents, eraseQuarantined, eraseTranscripts, eraseValues } from "./Tables.js";

type Dependents = Omit<ErasedCounts, "events" | "quotes" | "logEntries">;

/** What is found through the subject's events. */
const eraseDependents = Effect.fnUntraced(function* (
  connection: SqlConnection,
  subject: Subject,
): AdminReturn<Dependents> {
  return {
    ...(yield* eraseIntents(connection, subject)),
    transcripts: yield* eraseTranscripts(connection, subject),
    values: yield* eraseValues(connection, subject),
  };
});

export const eraseFromSql = Effect.fnUntraced(function* (
  database: DatabaseService,
  { account, sender, isConfigured, directChatOf }: Erasure,
): AdminReturn<ErasedCounts> {
  const connection = { database, sql: yield* makeSqlClient(database) };
  const person = sender === undefined ? undefined : { ids: new Set<string>(), names: new Set([sender]) };
  const subject: Subject = { account, isConfigured, person, records: new Set() };
  if (person) {
    addId(person, sender);
    yield* findPerson(connection, subject, person);
    for (const id of [...person.ids]) addId(person, directChatOf?.(id));
    for (const pair of yield* aliasesOf(yield* Values, account))
      if (pair.some((id) => person.ids.has(id))) for (const id of pair) addId(person, id);
  }
  yield* findEvents(connection, subject);
  if (isConfigured && subject.records.size > 0) yield* noteErasure(yield* Values, account);
  // The events are what ties the rest to a person, so they go after it. The second pass takes what their turns
  // stored meanwhile.
  const first = yield* eraseDependents(connection, subject);
  const events = yield* eraseEvents(connection, subject);
  const second = yield* eraseDependents(connection, subject);
  yield* eraseFromChains(connection, subject);
  if (person) yield* eraseFromAnswers(connection, subject, person);
  const quotes = person ? yield* eraseQuotes(connection, subject, person) : 0;
  yield* (yield* requireQueries).deleteOrphanReceipts((yield* Clock.currentTimeMillis) + 1);
  yield* eraseQuarantined(connection, subject);
  const logEntries = yield* eraseLogEvents(connection, subject);
  const copies = yield* deleteChannelCopies((copy) => Effect.succeed(isSubjectsCopy(subject, copy)));
  if (!person && !isConfigured) {
    yield* deleteWhereIn(connection, "accounts", "name", [account]);
    yield* forgetIdentity(account);
  }
  const both = (kind: keyof Dependents): number => first[kind] + second[kind];
  return {
    events,
    intents: both("intents"),
    attachments: both("attachments"),
    transcripts: both("transcripts"),
    quotes,
    values: both("values") + copies,
    logEntries,
  };
});
