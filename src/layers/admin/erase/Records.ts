// Finds and erases the subject's inbound events and sends.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { ERASED, transitionOrThrow } from "../../../domain/inbox/InboxMachine.js";
import { type DurableSendIntent, IntentStatus } from "../../../domain/intent/Intent.js";
import { parseJson } from "../../../sdk/decode.js";
import { type AdminEffect, type AdminReturn, requireQueries } from "../../../services/admin/AdminContext.js";
import { fileRemover } from "../../../services/admin/AttachmentFiles.js";
import { repairAll, repairIntent } from "../../../services/admin/Repair.js";
import { erasedKeyOf } from "../../../services/inbound/ErasedKeys.js";
import { Inbox } from "../../../services/ports/store/Inbox.js";
import { IntentStore } from "../../../services/ports/store/IntentStore.js";
import { skipUnreadable } from "../../../services/ports/store/StoreError.js";
import type { Row, Rows } from "../../storage/Database.js";
import type { SqlConnection } from "../../storage/queries/Paging.js";
import { withStoreErrors } from "../../storage/SqlClient.js";
import {
  addId,
  field,
  isAddressedTo,
  isInKey,
  isTheirChat,
  isTheirs,
  listIn,
  type Person,
  type Subject,
} from "./Subject.js";
import { asJson, deleteWhereIn, eachPage } from "./Tables.js";

const ENDED = ["sent", "failed", "cancelled"];

const eachEvent = (
  connection: SqlConnection,
  subject: Subject,
  visit: (row: Row, state: unknown) => AdminEffect<boolean>,
  names?: Iterable<string>,
): AdminEffect<number> => {
  const json = asJson(["account"], ["conversation", "state"]);
  const scan = { table: "inbox", json, names, where: connection.sql`account = ${subject.account}` };
  return eachPage(connection, subject, scan, (rows) =>
    Effect.map(
      Effect.filter(rows, (row) => visit(row, parseJson(String(row.state)))),
      ({ length }) => length,
    ),
  );
};

const messageIn = (state: unknown): unknown => field(state, "message") ?? field(state, "amendment", "message");

/** Learns the person's other ids, their direct chats and their names from what they wrote. */
export const findPerson = (connection: SqlConnection, subject: Subject, person: Person): AdminEffect<unknown> =>
  eachEvent(connection, subject, (_, state) =>
    Effect.sync(() => {
      const [sender, target] = [field(messageIn(state), "sender"), field(messageIn(state), "target")];
      if (!isTheirs(person, sender)) return false;
      for (const id of [field(sender, "id"), ...listIn(field(sender, "aliases"))]) addId(person, id);
      if (field(target, "kind") === "direct") addId(person, field(target, "id"));
      person.names.add(String(field(sender, "name") ?? field(sender, "username") ?? field(sender, "id")));
      return true;
    }),
  );

/** An event with no content, such as a refused one, may still name them in its dedupe key. */
const isTheirEvent = (person: Person, state: unknown): boolean =>
  messageIn(state) === undefined
    ? isInKey(person, String(field(state, "key")))
    : isTheirs(person, field(messageIn(state), "sender"));

/**
 * Events that are erased already count too, since they no longer say whose they were. An erasure that was cut short
 * may have left what their turns stored.
 */
export const findEvents = (connection: SqlConnection, subject: Subject): AdminEffect<unknown> =>
  eachEvent(
    connection,
    subject,
    ({ id, conversation }, state) =>
      Effect.sync(() => {
        const { person, records } = subject;
        const isSubjects = !person || isTheirChat(person, conversation) || isTheirEvent(person, state);
        if (!isSubjects && field(state, "reason") !== ERASED) return false;
        for (const found of [id, ...listIn(field(state, "intentIds"))]) records.add(String(found));
        return true;
      }),
    subject.person && [...subject.person.ids, ERASED],
  );

/** Empties an event, and hashes its key. A turn that is running on it loses its next commit, and stops. False if it cannot be read. */
const emptyEvent = Effect.fnUntraced(
  function* ({ sql }: SqlConnection, id: string) {
    const inbox = yield* Inbox;
    const record = yield* skipUnreadable(inbox.get(id));
    if (record === undefined) return false;
    const key = record.reason === ERASED && record.key.startsWith(`${ERASED}:`) ? record.key : erasedKeyOf(record.key);
    const erased = transitionOrThrow(record, { type: "erased" }, yield* Clock.currentTimeMillis);
    yield* inbox.update(record, { ...erased, key }, []);
    // The hash is taken if the event was erased before, and redelivered after comparisons with it had ended.
    yield* withStoreErrors(sql`UPDATE inbox SET dedupe_key = CASE WHEN EXISTS (SELECT 1 FROM inbox other
      WHERE other.account = inbox.account AND other.identity = inbox.identity AND other.dedupe_key = ${key} AND other.id <> inbox.id)
      THEN id ELSE ${key} END WHERE id = ${id}`);
    return true;
  },
  Effect.retry({ while: (error) => error._tag === "Conflict" }),
  Effect.catchTag("Conflict", Effect.die),
);

/** While the account is configured, an event keeps a hash of its dedupe key, so that a redelivery does not store it again. */
export const eraseEvents = (connection: SqlConnection, subject: Subject): AdminEffect<number> =>
  eachPage(
    connection,
    subject,
    { table: "inbox", json: asJson(["id"], []), where: connection.sql`account = ${subject.account}` },
    Effect.fnUntraced(function* (rows): AdminReturn<number> {
      const { sql } = connection;
      const isErased = ({ conversation, state }: Row): boolean =>
        subject.isConfigured && conversation === "" && field(parseJson(String(state)), "reason") === ERASED;
      const ids = rows
        .filter((row) => subject.records.has(String(row.id)) && !isErased(row))
        .map(({ id }) => String(id));
      const emptied = subject.isConfigured
        ? yield* Effect.filter(ids, (id) => emptyEvent(connection, id), { concurrency: "unbounded" })
        : [];
      if (emptied.length > 0)
        yield* withStoreErrors(
          sql`UPDATE inbox SET conversation = '', message_id = NULL WHERE ${sql.in("id", emptied)}`,
        );
      yield* deleteWhereIn(
        connection,
        "inbox",
        "id",
        ids.filter((id) => !emptied.includes(id)),
      );
      return ids.length;
    }),
  );

/** Removes the person's words from other people's replies and forwards. */
export const eraseQuotes = (connection: SqlConnection, subject: Subject, person: Person): AdminEffect<number> =>
  eachEvent(connection, subject, ({ id, version }, state) => {
    const message = messageIn(state);
    const isTheirQuote = (quote: unknown): boolean => isTheirs(person, field(quote, "sender"));
    const forwards = listIn(field(message, "forwards"));
    const quoted = ["quote", "forwarded"].filter((key) => isTheirQuote(field(message, key)));
    if (quoted.length === 0 && !forwards.some(isTheirQuote)) return Effect.succeed(false);
    for (const key of quoted) Reflect.deleteProperty(message as object, key);
    if (forwards.length > 0)
      Reflect.set(
        message as object,
        "forwards",
        forwards.filter((one) => !isTheirQuote(one)),
      );
    const update = connection.sql`UPDATE inbox SET state = ${JSON.stringify(state)}
      WHERE id = ${id} AND version = ${version} RETURNING id`;
    return withStoreErrors(Effect.map(update, ({ length }) => length > 0));
  });

const NAMES_A_PERSON = `(content LIKE '%"privateTo":%' OR content LIKE '%"senderId":%')`;
const INTENT_JSON = asJson(
  ["id", "account"],
  [
    "conversation",
    "state",
    `COALESCE((SELECT content FROM intent_contents c WHERE c.id = intents.id AND ${NAMES_A_PERSON}), '')`,
  ],
);

/** Other accounts' sends count if they answer the subject's events, as in a staff chat, or are its sends' fallbacks. */
export const eraseIntents = Effect.fnUntraced(function* (
  connection: SqlConnection,
  subject: Subject,
): AdminReturn<{ readonly intents: number; readonly attachments: number }> {
  const { account, person, records } = subject;
  const { sql } = connection;
  const store = yield* IntentStore;
  const queries = yield* requireQueries;
  const removeFiles = yield* fileRemover;
  let attachments = 0;
  const isSubjects = (row: Row): boolean => {
    const state = parseJson(String(row.state));
    if ([row.id, field(state, "eventId"), field(state, "step", "of")].some((id) => records.has(String(id))))
      return true;
    return row.account === account && (!person || isTheirChat(person, row.conversation));
  };
  /** What they were sent in a group outside any turn, such as a form's questions or a private message from the API. */
  const addressedToPerson = Effect.fnUntraced(function* (rows: Rows) {
    const ids = rows
      .filter((row) => row.account === account && !isSubjects(row) && !field(parseJson(String(row.state)), "eventId"))
      .map(({ id }) => String(id));
    if (person === undefined || ids.length === 0) return [];
    const contents = yield* sql`SELECT id, content FROM intent_contents WHERE ${sql.in("id", ids)}
      AND ${sql.literal(NAMES_A_PERSON)}`;
    return contents.filter(({ content }) => isAddressedTo(person, field(parseJson(String(content)), "message")));
  }, withStoreErrors);
  const candidates = sql`account = ${account} OR state LIKE '%"eventId":%' OR state LIKE '%"step":%'`;
  const intents = yield* eachPage(
    connection,
    subject,
    { table: "intents", json: INTENT_JSON, where: candidates },
    Effect.fnUntraced(function* (rows): AdminReturn<number> {
      const ids = [...rows.filter(isSubjects), ...(yield* addressedToPerson(rows))].map(({ id }) => String(id));
      if (ids.length === 0) return 0;
      for (const id of ids) records.add(id);
      // Cancelling first tells whoever waits for the send.
      const unfinished = rows.filter(({ id, status }) => records.has(String(id)) && !ENDED.includes(String(status)));
      const read = ({ id }: Row): AdminEffect<DurableSendIntent | undefined> =>
        Effect.orElseSucceed(store.get(String(id)), () => undefined);
      const found = (yield* Effect.forEach(unfinished, read)).filter((intent) => intent !== undefined);
      // Cancelling a step would cancel its whole chain, which may be for someone else.
      const items = found.filter(({ step }) => step === undefined);
      yield* repairAll({ items }, (intent) => repairIntent(intent, { type: "cancel" }));
      const deleted = yield* queries.deleteIntents(ids, IntentStatus.literals);
      attachments += yield* removeFiles(ids);
      return deleted.length;
    }),
  );
  return { intents, attachments };
});
