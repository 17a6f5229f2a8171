// Takes the subject out of other people's records, which stay: a send that had them as a fallback, and a turn whose
// question they answered.
import * as Effect from "effect/Effect";
import { ERASED } from "../../../domain/inbox/InboxMachine.js";
import { parseJson } from "../../../sdk/decode.js";
import type { AdminEffect, AdminReturn } from "../../../services/admin/AdminContext.js";
import { ChainTimers } from "../../../services/outbound/ChainTimers.js";
import { Values } from "../../../services/ports/store/Values.js";
import { timeKey } from "../../../services/ports/store/ValueTable.js";
import type { Row, Rows } from "../../storage/Database.js";
import type { SqlConnection } from "../../storage/queries/Paging.js";
import { withStoreErrors } from "../../storage/SqlClient.js";
import { isDeliveredToSubject, removeFromChain } from "./Chains.js";
import { field, isTheirs, listIn, type Person, type Subject } from "./Subject.js";
import { eachPage } from "./Tables.js";

const PAGE = 128;

/** The version rises, so a writer that had read the address reads the send again and cannot put it back. */
export const eraseFromChains = (connection: SqlConnection, subject: Subject): AdminEffect<unknown> => {
  const { sql } = connection;
  const eraseIn = Effect.fnUntraced(
    function* (first: Row) {
      for (let row: Row | undefined = first; row !== undefined; ) {
        const { id, version, earlier_parts }: Row = row;
        const state = parseJson(String(row.state));
        if (!removeFromChain(subject, state)) return;
        const earlier = isDeliveredToSubject(subject, state) ? 0 : earlier_parts;
        const updated = yield* sql`UPDATE intents SET state = ${JSON.stringify(state)}, earlier_parts = ${earlier},
        version = version + 1 WHERE id = ${id} AND version = ${version} RETURNING id`;
        if (updated.length === 0) [row] = yield* sql`SELECT * FROM intents WHERE id = ${id}`;
        else return earlier === earlier_parts || (yield* sql`DELETE FROM intent_parts WHERE id = ${id}`);
      }
    },
    sql.withTransaction,
    withStoreErrors,
  );
  const scan = { table: "intents", json: "state", where: sql`state LIKE '%"chain":%'` };
  return eachPage(
    connection,
    subject,
    scan,
    Effect.fnUntraced(function* (rows): AdminReturn<number> {
      const heads = rows.filter(({ state }) => removeFromChain(subject, parseJson(String(state))));
      const values = yield* Values;
      for (const head of heads) {
        // The step that it was waiting for may be gone.
        yield* ChainTimers.set(values, timeKey(0, String(head.id)), { head: String(head.id), at: 0 });
        yield* eraseIn(head);
      }
      return heads.length;
    }),
  );
};

/** A question records the account on which it was asked, which for a staff chat is not its turn's. */
export const eraseFromAnswers = Effect.fnUntraced(function* (
  { sql, database }: SqlConnection,
  { account }: Subject,
  person: Person,
): AdminReturn<void> {
  for (let after: Row | undefined = { id: "", place: 0 }; after !== undefined; yield* database.gather) {
    const rows: Rows = yield* withStoreErrors(sql`SELECT * FROM inbox_journals
      WHERE (id, place) > (${after.id}, ${after.place}) ORDER BY id, place LIMIT ${PAGE}`);
    for (const { id, place, additions } of rows.filter(({ additions }) => String(additions).includes('"by":'))) {
      const journal = parseJson(String(additions));
      const answers = listIn(field(journal, "questions"))
        .filter((asked) => field(asked, "account") === account && isTheirs(person, field(asked, "answer", "by")))
        .map((asked) => field(asked, "answer") as object);
      if (answers.length === 0) continue;
      for (const answer of answers) Reflect.set(answer, "by", { id: ERASED });
      yield* withStoreErrors(sql`UPDATE inbox_journals SET additions = ${JSON.stringify(journal)}
        WHERE id = ${id} AND place = ${place} AND additions = ${additions}`);
    }
    after = rows.at(-1);
  }
});
