// Finds conversations. A whole address is looked up in an index. Names have no index, which every message would pay
// for, so they and parts of addresses are matched among the newest records.
import type { Fragment } from "@effect/sql/Statement";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import type { ConversationList, ConversationSummary } from "../../../domain/admin/Conversations.js";
import type { AccountFilter, SearchQueries } from "../../../services/ports/store/Queries.js";
import type { StoreError } from "../../../services/ports/store/StoreError.js";
import { selectRecords } from "../SqlInbox.js";
import { IdRow, idAt, inAccounts, rowsOf, type SqlConnection, type Table, timeOfId } from "./Paging.js";
import { atAddress, inChatIndex } from "./Search.js";

const WINDOW = 2000;
/** The search ends after this many of the caller's records, or after passing over ten times as many of any. */
const RECENT = 20_000;
const EXCERPT_LENGTH = 600;

const Row = Schema.Struct({ id: Schema.String, account: Schema.String, conversation: Schema.String });
const RecentRow = Schema.Struct({ ...Row.fields, sender: Schema.String, target: Schema.String });
type RecentRow = typeof RecentRow.Type;

/** The newest matching record of a conversation in one table. */
interface Match {
  readonly id: string;
  readonly account: string;
  readonly to: string;
}

const decodeConversation = Schema.decodeEither(Schema.parseJson(Schema.NonEmptyArray(Schema.String)));
const addressOf = (conversation: string): string | undefined =>
  Either.getOrUndefined(decodeConversation(conversation))?.[0];

const NAMING_FIELD = /"(?:id|name|username|label)":"((?:[^"\\]|\\.)*)"/g;
const FIRST_OBJECT = /^"\w+":\{(?:"(?:[^"\\]|\\.)*"|[^"}])*/;

/** Only the names in the first object count, so a search cannot be used to learn what a message says. */
const namesIn = (excerpt: string): ReadonlyArray<string> =>
  [...(FIRST_OBJECT.exec(excerpt)?.[0] ?? "").matchAll(NAMING_FIELD)].map(([, name = ""]) => name);

const matcherFor = (search: string): ((row: RecentRow) => boolean) => {
  const part = JSON.stringify(search.toLowerCase().replace(/^[@+](?=.)/, "")).slice(1, -1);
  const has = (text: string): boolean => text.toLowerCase().includes(part);
  return ({ conversation, sender, target }) =>
    has(conversation) || [sender, target].some((excerpt) => has(excerpt) && namesIn(excerpt).some(has));
};

export const findConversations = (connection: SqlConnection): SearchQueries["findConversations"] => {
  const { sql, database } = connection;
  const find = sql.literal(database.dialect.name === "pg" ? "strpos" : "instr");

  /** Cut out of the JSON as text, which is far cheaper than parsing it and cannot fail on a damaged row. */
  const excerpt = (table: Table, field: string): Fragment => {
    const start = sql`${find}(state, ${sql.literal(`'"${field}":{'`)})`;
    return table === "inbox" ? sql`substr(state, ${start}, ${sql.literal(String(EXCERPT_LENGTH))})` : sql`''`;
  };

  const byAddress = (
    table: Table,
    to: string,
    accounts: AccountFilter,
    limit: number,
  ): Effect.Effect<ReadonlyArray<Match>, StoreError> => {
    const where = sql.and([inChatIndex(connection, table, to), atAddress(sql, to), inAccounts(sql, accounts)]);
    const latest = sql`SELECT max(id) AS id, account FROM ${sql(table)} WHERE ${where} GROUP BY account ORDER BY 1 DESC LIMIT ${limit}`;
    return Effect.map(rowsOf(Row.pick("id", "account"), latest), (rows) => rows.map((row) => ({ ...row, to })));
  };

  const amongRecent = Effect.fnUntraced(function* (
    table: Table,
    search: string,
    accounts: AccountFilter,
    limit: number,
  ): Effect.fn.Return<{ readonly matches: ReadonlyArray<Match>; readonly since?: number }, StoreError> {
    const isMatch = matcherFor(search);
    const found = new Map<string, Match>();
    let before = idAt(table, Number.POSITIVE_INFINITY);
    for (let [read, passed] = [0, 0]; read < RECENT && passed < 10 * RECENT; passed += WINDOW) {
      const [edge] = yield* rowsOf(
        IdRow,
        sql`SELECT id FROM ${sql(table)} WHERE id < ${before} ORDER BY id DESC LIMIT 1 OFFSET ${WINDOW - 1}`,
      );
      const rows = yield* rowsOf(
        RecentRow,
        sql`SELECT id, account, conversation, ${excerpt(table, "sender")} AS sender, ${excerpt(table, "target")} AS target
          FROM ${sql(table)} WHERE id < ${before} AND id >= ${edge?.id ?? ""} AND ${inAccounts(sql, accounts)} ORDER BY id DESC`,
      );
      for (const { id, account, conversation } of rows.filter(isMatch)) {
        const to = addressOf(conversation);
        if (to !== undefined && !found.has(`${account} ${to}`)) found.set(`${account} ${to}`, { id, account, to });
        if (found.size >= limit) break;
      }
      if (edge === undefined || found.size >= limit) return { matches: [...found.values()] };
      [before, read] = [edge.id, read + rows.length];
      yield* database.gather;
    }
    return { matches: [...found.values()], since: timeOfId(before) };
  });

  const summaryOf = Effect.fnUntraced(function* (
    matches: ReadonlyArray<Match>,
  ): Effect.fn.Return<ConversationSummary, StoreError> {
    const [{ id, account, to }] = matches as [Match];
    const event = matches.find((match) => match.id.startsWith("in_"));
    const [record] = event ? yield* selectRecords(database, "id = ?", [event.id]) : [];
    const { sender, target } = record?.message ?? {};
    const senderName = sender?.name ?? sender?.username;
    return { account, to, label: target?.label, sender: sender?.id, senderName, lastAt: timeOfId(id) };
  });

  return Effect.fnUntraced(function* (search, accounts, limit): Effect.fn.Return<ConversationList, StoreError> {
    const exact: Array<Match> = [];
    const recent: Array<Match> = [];
    let searchedSince: number | undefined;
    // Some platforms keep a phone number with its plus, and some without.
    const addresses = /^\+?\d+$/.test(search) ? [search.replace("+", ""), search.replace(/^\+?/, "+")] : [search];
    for (const table of ["inbox", "intents"] as const) {
      for (const to of addresses.filter(Boolean)) exact.push(...(yield* byAddress(table, to, accounts, limit + 1)));
      const { matches, since } = yield* amongRecent(table, search, accounts, limit + 1);
      recent.push(...matches);
      if (since !== undefined) searchedSince = Math.max(since, searchedSince ?? 0);
    }
    const newestFirst = (a: Match, b: Match): number => timeOfId(b.id) - timeOfId(a.id);
    const conversations = new Map<string, Array<Match>>();
    for (const match of [...exact.sort(newestFirst), ...recent.sort(newestFirst)]) {
      const key = `${match.account} ${match.to}`;
      conversations.set(key, [...(conversations.get(key) ?? []), match]);
    }
    const items = yield* Effect.forEach([...conversations.values()].slice(0, limit), summaryOf);
    return { items, more: conversations.size > limit, searchedSince };
  });
};
