import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { expect, it } from "vitest";
import { followEvents } from "../../src/index.js";
import { applyRetention } from "../../src/services/admin/Retention.js";
import { audited } from "../../src/services/runtime/Audit.js";
import { makeTestGateway } from "../../src/testing/index.js";
import { makeEmbedded, TOKEN } from "../support/embedded.js";
import { callerOf, makeTenant, until } from "./support.js";

const HELLO = { account: "local", to: "ann", text: "Hello" };

it("shows a key once, stores only its hash, notes its use, and keeps it across a restart", async () => {
  const { open, data } = makeEmbedded();
  const first = await open();
  const made = await callerOf(first, TOKEN)("POST /v1/keys", { name: "shop", accounts: ["local"], scopes: ["send"] });
  const { id, key } = made.body;
  expect((await first.admin.listKeys()).items).toEqual([expect.objectContaining({ id, lastUsedAt: undefined })]);
  await first.close();
  for (const name of readdirSync(data).filter((file) => file.startsWith("waybill.db")))
    expect(readFileSync(join(data, name)).includes(key.slice(-43))).toBe(false);

  const second = await open();
  expect((await callerOf(second, key)("GET /v1/me")).body).toEqual({
    id,
    name: "shop",
    accounts: ["local"],
    scopes: ["send"],
    agents: ["main"],
  });
  expect((await callerOf(second, `${key.slice(0, -43)}${"A".repeat(43)}`)("GET /v1/me")).status).toBe(401);
  const listed = await callerOf(second, TOKEN)("GET /v1/keys");
  expect(listed.body.items[0].lastUsedAt).toBeGreaterThanOrEqual(made.body.createdAt);
  expect(listed.text).not.toMatch(/wb_|hash/);
});

it("refuses a key that would be wider or narrower than was meant", async () => {
  const root = callerOf(await makeEmbedded().open(), TOKEN);
  for (const [fields, cause] of [
    [{ accounts: undefined }, '"accounts" is required'],
    [{ accounts: [] }, "expected 1 to"],
    [{ accounts: ["acme-*"] }, '"*" alone'],
    [{ accounts: ["a", "*"] }, '"*" alone'],
    [{ scopes: ["admin"] }, "expected one of send"],
    [{ scopes: [] }, "at least one scope"],
    [{ name: "a\nb" }, "one line"],
    [{ rateLimit: 0 }, "from 1 to"],
  ]) {
    const { status, body } = await root("POST /v1/keys", { name: "k", accounts: ["a"], scopes: ["read"], ...fields });
    expect.soft([status, body.message]).toEqual([400, expect.stringContaining(cause)]);
  }
});

it("applies a change or a revocation to the next request, and ends the key's event stream", async () => {
  const gateway = await makeEmbedded().open();
  const tenant = await makeTenant(gateway, ["other"]);
  expect((await tenant("POST /v1/messages", HELLO)).status).toBe(404);
  await gateway.admin.changeKey({ id: tenant.id, accounts: ["local"] });
  expect((await tenant("POST /v1/messages?wait=true", HELLO)).status).toBe(200);

  const stream = await fetch(`${gateway.url}/v1/events`, { headers: { authorization: `Bearer ${tenant.key}` } });
  await gateway.admin.revokeKey({ id: tenant.id });
  const later = await gateway.send(HELLO);
  expect(await stream.text()).not.toContain(later.id);
  expect((await tenant("POST /v1/messages", HELLO)).status).toBe(401);
  await expect(gateway.admin.changeKey({ id: tenant.id, name: "back" })).rejects.toMatchObject({ _tag: "NotFound" });
});

it("limits each key's rate by itself, and says when to come back", async () => {
  const gateway = await makeEmbedded().open();
  const [slow, other] = [await makeTenant(gateway, ["local"], { rateLimit: 3 }), await makeTenant(gateway, ["local"])];
  const answers = [];
  for (let count = 0; count < 4; count++) answers.push(await slow("POST /v1/messages", HELLO));
  expect(answers.map(({ status }) => status)).toEqual([202, 202, 202, 429]);
  expect(Number(answers[3].headers.get("retry-after"))).toBeGreaterThan(0);
  expect((await slow("GET /v1/status")).body.error).toBe("rate_limited");
  expect((await other("POST /v1/messages", HELLO)).status).toBe(202);
});

it("gives each key idempotency keys of its own, for sends, broadcasts and prompts", async () => {
  const sessions = [];
  const { open, room } = makeEmbedded({
    agents: { main: (turn) => sessions.push(turn.sessionKey) && "ok", coder: () => "no" },
  });
  const gateway = await open();
  const callers = [
    callerOf(gateway, TOKEN),
    await makeTenant(gateway, ["local"]),
    await makeTenant(gateway, ["local"]),
  ];
  await callers[0]("POST /hooks/local", { text: "hi" });
  await until(room.texts).toEqual(["ok"]);
  for (const [path, fields, field] of [
    ["messages", HELLO, "text"],
    ["broadcasts", { targets: [{ account: "local", to: "ann" }] }, "text"],
    ["followups", { sessionKey: sessions[0] }, "prompt"],
  ]) {
    const ids = [];
    for (const [index, call] of [...callers.entries(), ...callers.entries()]) {
      const { text } = await call(
        `POST /v1/${path}?wait=true`,
        { ...fields, [field]: `n${index}` },
        { "idempotency-key": path },
      );
      ids.push(/"id":"(\w+)"/.exec(text)[1]);
    }
    expect(new Set(ids).size).toBe(3);
    expect(ids.slice(3)).toEqual(ids.slice(0, 3));
  }
  expect(
    (await callers[1]("POST /v1/followups", { sessionKey: sessions[0], prompt: "rm", agent: "coder" })).status,
  ).toBe(404);
});

it("records who made each change, in the record's history and in the audit log", async () => {
  const gateway = await makeEmbedded().open();
  const tenant = await makeTenant(gateway, ["local"], { name: "shop" });
  const audit = gateway.events({ type: "audit" });
  const { body: intent } = await tenant("POST /v1/messages", { ...HELLO, sendAt: new Date(Date.now() + 60_000) });
  await tenant(`POST /v1/intents/${intent.id}/cancel`);
  await tenant(`POST /v1/intents/${intent.id}/retry`);
  await callerOf(gateway, TOKEN)("POST /v1/accounts/local/pause");
  const [{ timeline }] = (await gateway.admin.trace({ id: intent.id })).stories;
  expect(timeline.filter(({ detail }) => detail?.includes(`by shop (${tenant.id})`)).map(({ event }) => event)).toEqual(
    ["accepted", "cancelled", "retried"],
  );
  const entries = [];
  for await (const { data } of audit)
    if (entries.push([data.operation, data.by.name, data.account, data.target]) === 3) break;
  expect(entries).toEqual([
    ["cancelIntent", "shop", "local", intent.id],
    ["retryIntent", "shop", "local", intent.id],
    ["pauseAccount", "root", "local", "local"],
  ]);
});

it("audits a change that a crash cut short, once, and none that was refused", () =>
  Effect.gen(function* () {
    const gateway = yield* makeTestGateway({ accounts: {} });
    const change = (operation, work) => gateway.run(audited(operation, () => ({ account: "local" }), work));
    yield* Effect.ignore(change("refused", Effect.fail("no")));
    yield* change("made", Effect.void);
    yield* Effect.fork(change("cutShort", Effect.never));
    yield* Effect.all([gateway.advance(100), gateway.restart, gateway.time.leap("61 minutes")]);
    yield* Effect.repeatN(gateway.run(applyRetention(86_400_000)), 1);
    yield* change("last", Effect.void);
    const log = yield* gateway.run(Stream.runCollect(Stream.take(followEvents({ type: "audit", after: "start" }), 3)));
    expect([...log].map(({ data }) => [data.operation, data.interrupted])).toEqual([
      ["made", undefined],
      ["cutShort", true],
      ["last", undefined],
    ]);
  }).pipe(Effect.scoped, Effect.runPromise));
