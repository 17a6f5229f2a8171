import { SqlClient } from "@effect/sql/SqlClient";
import { describe, expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { chatIs } from "../../../src/layers/storage/queries/Chats.js";
import { scene } from "./world.js";

const idsOf = ({ items }) => items.map(({ event, intent }) => (event ?? intent).id);

describe("conversations", () => {
  scene("pages through both directions of one chat, in order", function* ({ say, send, call }) {
    for (const text of ["one", "two", "three"]) yield* say(text);
    const [{ account, to }] = (yield* call("listInbox")).items;
    yield* send("elsewhere", { to: `${to}x` });
    yield* send("in a thread", { to, threadId: "7" });
    const whole = yield* call("showConversation", { account, to, bodies: true });
    expect(
      whole.items.map(({ event, intent }) => `${event ? "<" : ">"}${(event ?? intent).body.text}`).toReversed(),
    ).toEqual([
      ...["one", "two", "three"].flatMap((text) => [`<${text}`, expect.stringMatching(`^>.*${text}`)]),
      ">in a thread",
    ]);
    const paged = [];
    let page = {};
    do {
      page = yield* call("showConversation", { account, to, cursor: page.next, limit: 2 });
      paged.push(...idsOf(page));
    } while (page.next);
    expect(paged).toEqual(idsOf(whole));
  });

  scene(
    "tells apart addresses with quotes, commas and great length, through an index",
    function* ({ gateway, send, call }) {
      const addresses = ["a", 'a"', 'a",', 'a","b', 'a"]', "a\\", "%", "😀", "w".repeat(300), `${"w".repeat(300)}x`];
      for (const to of addresses) yield* Effect.zipRight(send("plain", { to }), send("thread", { to, threadId: "t" }));
      for (const to of addresses) {
        expect((yield* call("listIntents", { to })).items.map((item) => item.to)).toEqual([to, to]);
        expect((yield* call("listConversations", { search: to })).items[0]).toMatchObject({ account: "a", to });
      }
      for (const table of ["intents", "inbox"]) {
        const query = `SELECT id FROM ${table} WHERE ${chatIs({ name: "sqlite" }, table)} 'x'`;
        const plan = yield* gateway.run(Effect.flatMap(SqlClient, (sql) => sql.unsafe(`EXPLAIN QUERY PLAN ${query}`)));
        expect(plan[0].detail).toContain(`INDEX ${table}_chat (<expr>=? AND <expr>=?)`);
      }
    },
  );

  scene("finds an address's sends behind thousands of others", function* ({ gateway, send, call }) {
    const others = (
      from,
    ) => `WITH RECURSIVE n (i) AS (SELECT ${from} UNION ALL SELECT i + 1 FROM n WHERE i < ${from + 5999})
      INSERT INTO intents (id, account, conversation, status, attempt, queued, held, version, created_at, updated_at, state)
      SELECT 'out_y' || i, 'a', '["other"]', 'sent', 1, 0, 0, 1, 0, 0, '{}' FROM n`;
    const sent = [];
    for (const from of [10_000, 20_000]) {
      sent.unshift((yield* send("rare", { to: "rare" })).id);
      yield* gateway.run(Effect.flatMap(SqlClient, (sql) => sql.unsafe(others(from))));
    }
    expect((yield* call("listIntents", { to: "rare" })).items.map(({ id }) => id)).toEqual(sent);
  });

  scene("finds a person by part of their name, and never by what they said", function* ({ gateway, say, call }) {
    yield* say('the password is {"name":"swordfish"}');
    yield* gateway.run(
      Effect.flatMap(
        SqlClient,
        (sql) => sql`UPDATE inbox SET state = replace(state, '"sender":{', '"sender":{"name":"Åse Ødegård",')`,
      ),
    );
    const found = (search) => Effect.map(call("listConversations", { search }), ({ items }) => items);
    expect(yield* found("ødeg")).toMatchObject([{ account: "a", senderName: "Åse Ødegård" }]);
    for (const search of ["swordfish", "password", "direct", "name"]) expect(yield* found(search), search).toEqual([]);
  });
});

scene(
  "a bulk change with ids leaves every other record, and any that no longer matches",
  function* ({ failed, send, call }) {
    const [chosen, other, sent] = [yield* failed("one"), yield* failed("two"), yield* send("three")];
    expect(yield* call("retryIntents", { status: "failed", ids: [chosen.id, sent.id] })).toEqual({
      changed: 1,
      refused: [],
    });
    expect((yield* call("listIntents", { status: "failed" })).items).toMatchObject([{ id: other.id }]);
  },
);
