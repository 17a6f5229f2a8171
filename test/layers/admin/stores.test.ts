// The operator's SQL on both databases, with more records than one window of a search holds.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as ManagedRuntime from "effect/ManagedRuntime";
import { expect, it, onTestFinished } from "vitest";
import { Accounts, Gateway, Outbox } from "../../../src/index.js";
import { withAdminServices } from "../../../src/layers/admin/AdminServices.js";
import { serveWebhook } from "../../../src/layers/http/Hooks.js";
import { Database } from "../../../src/layers/storage/Database.js";
import { logging } from "../../../src/layers/telemetry/Logging.js";
import { Admin } from "../../../src/services/admin/Admin.js";
import { raiseAlerts } from "../../../src/services/admin/Alerts.js";
import { makeQaRoom, qaChannel } from "../../../src/testing/index.js";
import { eventually } from "../../support/gatewayProcess.js";
import { copiesOf, insertions } from "../../support/manyRecords.js";
import { hasPostgres, startPostgres } from "../../support/postgres.js";
import { ask, REFUSED } from "./world.js";

const COPIES = 5200;
const HOUR = 3_600_000;

const operate = async (database) => {
  const data = mkdtempSync(join(tmpdir(), "waybill-"));
  const room = makeQaRoom();
  const account = { channel: qaChannel(room), dm: "open", recovery: "none", onUnknown: "hold" };
  const runtime = ManagedRuntime.make(
    Layer.provideMerge(Gateway.layer({ data, database, accounts: { a: account } }), logging("error")),
  );
  const run = (effect) => runtime.runPromise(effect);
  const call = (name, input) => run(ask(name, input));
  const outbox = (verb, fields) =>
    run(Effect.flatMap(Outbox, (box) => box[verb]({ account: "a", to: "you", ...fields })));
  const sql = (text) => run(Effect.flatMap(Database, ({ execute }) => execute(text)));
  const ids = async (filter) => (await call("listIntents", filter)).items.map(({ id }) => id);
  try {
    const hook = { method: "POST", headers: {}, query: new URLSearchParams(), fromOperator: true };
    const say = Effect.flatMap(Accounts, (all) =>
      serveWebhook(all, "a", { ...hook, body: Buffer.from('{"text":"hi"}') }),
    );
    await eventually(async () => (await run(say)).status === 200);
    const [intent] = await eventually(() =>
      sql("SELECT * FROM intents WHERE status = 'sent'").then((rows) => rows[0] && rows),
    );
    const pattern = {
      intent,
      content: (await sql("SELECT * FROM intent_contents"))[0],
      event: (await sql("SELECT * FROM inbox"))[0],
    };
    room.fail({ answer: REFUSED });
    const lost = await outbox("send", { text: "lost", to: "rare" });
    room.fail({ answer: "reset" });
    const doubted = await outbox("send", { text: "doubted" });
    const later = await outbox("submit", { text: "later", sendAt: Date.now() + HOUR });
    const from = Date.now() + 1;
    await run(
      Effect.flatMap(Database, ({ transaction }) =>
        transaction((execute) =>
          Effect.forEach(
            insertions(copiesOf(() => pattern, COPIES, from, from + 100)),
            (insert) => execute(...insert),
            { discard: true },
          ),
        ),
      ),
    );

    expect(await ids({ to: "rare" })).toEqual([lost.id]);
    expect(await ids({ to: "you", status: "held" })).toEqual([doubted.id]);
    for (const search of ["rare", "RAR"])
      expect((await call("listConversations", { search })).items).toMatchObject([{ account: "a", to: "rare" }]);
    expect((await call("listConversations", { search: "you" })).items[0]).toMatchObject({ to: "you", sender: "you" });
    expect(await ids({ status: "failed", account: "a" })).toEqual([lost.id]);
    expect(await ids({ status: "held" })).toEqual([doubted.id]);
    expect(await ids({ status: "unknown_after_send" })).toEqual([doubted.id]);
    expect(await ids({ status: "scheduled" })).toEqual([later.id]);
    const seen = [];
    for (let page = { next: undefined }; seen.length === 0 || page.next; seen.push(...page.items)) {
      page = await call("listInbox", { status: "done", limit: 500, cursor: page.next });
    }
    expect([seen.length, new Set(seen.map(({ id }) => id)).size]).toEqual([COPIES + 1, COPIES + 1]);
    expect(await call("trace", { id: "heard-3" })).toEqual(await call("trace", { id: "sent-3" }));
    expect((await call("getStatus")).accounts[0].sends).toMatchObject({ waiting: 0, scheduled: 1, held: 1, failed: 1 });
    const { points } = await call("getSeries", { window: "2h", points: 2 });
    expect(points[0].accepted + points[1].accepted).toBe(COPIES + 4);
    expect(points.some(({ delayMs }) => delayMs?.p95 >= 0)).toBe(true);

    const services = await run(Effect.flatMap(Effect.context(), withAdminServices));
    await run(Effect.provide(raiseAlerts({ account: "a", to: "ops", every: HOUR }), services));
    const limitedTo = (...accounts) =>
      run(Effect.flatMap(Admin, (admin) => admin.forAccounts(accounts).listIntents({ limit: 1 })));
    expect((await limitedTo("a", "z")).items).toHaveLength(1);
    for (const none of [[], ["z"]]) expect((await limitedTo(...none)).items).toEqual([]);
    await eventually(async () => (await ids({ to: "ops", status: "sent" })).length === 2);
    expect(await call("prune", { olderThan: "0s", failed: true, held: true })).toMatchObject({
      intents: COPIES + 5,
      events: COPIES + 1,
      transcripts: 1,
    });
    expect([await ids({}), await sql("SELECT * FROM receipts")]).toEqual([[later.id], []]);
  } finally {
    await runtime.dispose();
    rmSync(data, { recursive: true, force: true });
  }
};

it("finds, counts and prunes on SQLite", () => operate(undefined));

it.skipIf(!hasPostgres)("finds, counts and prunes on Postgres", async () => {
  const postgres = await startPostgres();
  onTestFinished(postgres.remove);
  await operate(await postgres.createDatabase());
});
