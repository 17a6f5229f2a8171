import { execFileSync, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as fc from "effect/FastCheck";
import * as Layer from "effect/Layer";
import { expect, it, onTestFinished } from "vitest";
import { isSubjectsValue, mayMention } from "../../../src/layers/admin/erase/Subject.js";
import { Adapter } from "../../../src/services/ports/Adapter.js";
import { makeQaRoom, qaChannel } from "../../../src/testing/index.js";
import { makeEmbedded } from "../../support/embedded.js";
import { eventually } from "../../support/gatewayProcess.js";
import { freePort, hasPostgres, startPostgres } from "../../support/postgres.js";

const CHAT = {
  channel: "qa",
  dm: "open",
  groups: "open",
  requireMention: false,
  live: "off",
  contextVisibility: "all",
};
const FILE = { attachments: [{ name: "a.txt", content: btoa("ADAFILE") }] };

const erases = async (database) => {
  const released = Effect.unsafeMakeLatch(false);
  const main = async (turn) => {
    if (turn.text.includes("slowly")) await Effect.runPromise(released.await);
    await turn.step("look up", async () => `result for ${turn.text}`);
    return `you said ${turn.text}`;
  };
  const accounts = { local: CHAT, other: { ...CHAT, dm: "pairing" } };
  const { open, data } = makeEmbedded({ database, accounts, agents: { main } });
  const gateway = await open();
  /** Looks at the raw bytes, in another process: reading the database here would drop SQLite's locks. */
  const isStored = (text) =>
    spawnSync("grep", ["-rq", text, data]).status === 0 ||
    (database !== undefined && String(execFileSync("pg_dump", [database])).includes(text));
  const say = (sender, text, fields = {}, account = "local") =>
    eventually(async () => (await gateway.request(`/hooks/${account}`, { sender, text, ...fields })).status === 200);
  const isIdle = async () =>
    (await gateway.request("/v1/status")).body.accounts.every((one) => one.sends.waiting + one.events.waiting === 0);

  // Their rows are mixed with other people's, at sizes that make the database move them between pages.
  const sizes = fc.sample(fc.nat(600), { seed: 1, numRuns: 60 });
  await Promise.all(
    sizes.map((size, n) =>
      n % 3 === 0 ? say("ada-id", `ADAWORDS ${"a ".repeat(size)}`) : say(`bob${n}`, `BOBWORDS ${"b ".repeat(size)}`),
    ),
  );
  await say("ada-id", "ADAWORDS in a group", { conversation: "team", id: "ada-id:1" });
  await say("ada-id", "/help", { conversation: "team" });
  await say("bob", "BOBGROUP", { conversation: "team" });
  await say("bob", "BOBREPLY", { quote: { text: "ADAWORDS quoted", sender: { id: "ada-id" } } });
  await say("stranger-id", "hello", {}, "other");
  await eventually(isIdle);
  await say("ada-id", "ADAWORDS slowly");
  const later = new Date(Date.now() + 3_600_000).toISOString();
  await gateway.request("/v1/messages", { account: "local", to: "ada-id", text: "ADAWORDS", sendAt: later, ...FILE });
  const fallback = [{ account: "local", to: "ada-id" }];
  await gateway.request("/v1/messages?wait=true", { account: "other", to: "ops", text: "Alarm", fallback });
  expect(["ADAWORDS", "ada-id", "stranger-id"].map(isStored)).toEqual([true, true, true]);

  for (const vague of [{}, { sender: null }, { sender: "" }, { sender: "ada-id", all: true }])
    expect((await gateway.request("/v1/erase", { account: "local", ...vague })).status).toBe(400);
  expect((await gateway.request("/v1/erase", { account: "locl", all: true })).status).toBe(404);
  const { removed } = await gateway.admin.erase({ account: "local", sender: "ada-id" });
  expect(removed).toMatchObject({ events: 22, intents: 24, attachments: 1, quotes: 1 });
  released.unsafeOpen();
  await say("bob", "BOBAFTER");
  await eventually(isIdle);
  expect(["ADAWORDS", "ADAFILE", "ada-id"].filter(isStored)).toEqual([]);
  const { items } = (await gateway.request("/v1/inbox?account=local&status=done&limit=500")).body;
  expect([items.length, isStored("result for BOBGROUP")]).toEqual([44, true]);

  // A redelivery starts nothing.
  await say("ada-id", "again", { conversation: "team", id: "ada-id:1" });
  expect((await gateway.request("/v1/inbox?account=local&status=waiting")).body.items).toEqual([]);
  expect(isStored("you said again")).toBe(false);

  await gateway.admin.erase({ account: "other", sender: "stranger-id" });
  expect((await gateway.request("/v1/pairings")).body.items).toEqual([]);

  // A configured account goes on working.
  await gateway.admin.erase({ account: "local", all: true });
  expect(["BOBWORDS", "BOBGROUP", "BOBREPLY", "BOBAFTER"].filter(isStored)).toEqual([]);
  await say("bob", "BOBLAST");
  await eventually(() => isStored("you said BOBLAST"));
  await gateway.close();

  if (!database) {
    const file = new Sqlite(join(data, "waybill.db"));
    expect(file.pragma("integrity_check", { simple: true })).toBe("ok");
    file.close();
  }

  const without = await open({ accounts: { other: CHAT } });
  await without.admin.erase({ account: "local", all: true });
  expect([isStored("BOBLAST"), existsSync(join(data, "accounts", "local"))]).toEqual([false, false]);
  expect((await without.request("/v1/erase", { account: "local", all: true })).status).toBe(404);
  expect((await without.request("/v1/status")).body).toMatchObject({ ok: true, accounts: [{ id: "other" }] });
};

it("erases a sender and then an account from SQLite, and nobody else", () => erases(undefined));

it.skipIf(!hasPostgres)("erases a sender and then an account from Postgres, and nobody else", async () => {
  const postgres = await startPostgres();
  onTestFinished(postgres.remove);
  await erases(await postgres.createDatabase());
});

it("erases what a staff chat was told about a hand-off, to its end", async () => {
  const accounts = { local: { ...CHAT, staff: { account: "team", to: "desk" } }, team: CHAT };
  const gateway = await makeEmbedded({ accounts, agents: { main: () => ({ type: "handoff" }) } }).open();
  const toStaff = async () => (await gateway.admin.listIntents({ account: "team", status: "sent" })).items.length;
  for (const text of ["human", "/new"]) await gateway.request("/hooks/local", { sender: "ada-id", text });
  await eventually(async () => (await toStaff()) === 2);
  await gateway.admin.erase({ account: "local", sender: "ada-id" });
  expect(await toStaff()).toBe(0);
});

it("takes a person out of others' fallbacks, which go on and are still reported", async () => {
  const callbacks = {
    hook: { url: `http://127.0.0.1:${await freePort()}`, secret: `whsec_${btoa("s".repeat(32))}`, events: ["message"] },
  };
  const { open, room, data } = makeEmbedded({ callbacks });
  const gateway = await open();
  const refusal = (to) => ({
    answer: { kind: "permission", certainty: "not_sent", message: `No ${to}` },
    matching: "refused",
  });
  const fallback = ["ada-id", "bob"].map((to) => ({ account: "local", to }));
  const request = { account: "local", to: "ops", fallback };
  for (const to of ["ops", "ada-id", "bob", "ops"]) room.fail(refusal(to));
  const failed = await gateway.send({ ...request, text: "refused by all" });
  const toAda = await gateway.send({ ...request, text: "refused once, and long. ".repeat(2000) });
  const waiting = await gateway.submit({ ...request, text: "later", sendAt: Date.now() + 3_600_000 });
  const owed = async () => (await gateway.request("/v1/callbacks/hook/deliveries")).body.items.length;
  await eventually(async () => (await owed()) === 2);
  expect(room.texts("ada-id").length).toBeGreaterThan(8);

  await gateway.admin.erase({ account: "local", sender: "ada-id" });
  expect(spawnSync("grep", ["-rl", "ada-id", data], { encoding: "utf8" }).stdout).toBe("");
  const after = await Promise.all([failed, toAda, waiting].map(({ id }) => gateway.intent(id)));
  const chain = { steps: [{ to: "ops" }, { to: "erased" }, { to: "bob" }] };
  expect(after).toMatchObject(["failed", "sent", "pending"].map((status) => ({ status, chain })));
  expect(await owed()).toBe(2);
  room.fail(refusal("ops"));
  await gateway.admin.retryIntent({ id: failed.id });
  await eventually(() => room.texts("bob").includes("refused by all"));
});

it("moves a send on when the fallback that it waits for is erased", async () => {
  const { open, room } = makeEmbedded();
  const gateway = await open();
  for (const [kind, retryAfterMs] of [["permission"], ["rate_limit", 600_000]])
    room.fail({ answer: { kind, certainty: "not_sent", message: "No", retryAfterMs } });
  const fallback = ["ada-id", "bob"].map((to) => ({ account: "local", to }));
  const { id } = await gateway.submit({ account: "local", to: "ops", text: "Alarm", fallback });
  await eventually(async () => (await gateway.intent(id)).chain.started === 2);
  await gateway.admin.erase({ account: "local", sender: "ada-id" });
  await eventually(async () => (await gateway.intent(id)).chain.started === 3);
});

it("takes a person out of the turn whose question they answered", async () => {
  const main = async (turn) => (await turn.ask({ kind: "approval", text: "Pay?" })).status;
  const { open, data, room } = makeEmbedded({ account: { groups: "open", allowFrom: ["ada-id"] }, agents: { main } });
  const gateway = await open();
  await gateway.request("/hooks/local", { sender: "bob", conversation: "team", text: "pay", mentioned: true });
  await eventually(() => room.visible().some(({ buttons }) => buttons));
  const text = room.visible().find(({ buttons }) => buttons).buttons[0].value;
  await gateway.request("/hooks/local", {
    id: "team:ada-id:1",
    sender: "ada-id",
    conversation: "team",
    text,
    mentioned: true,
  });
  await eventually(() => room.texts().includes("answered"));
  await gateway.admin.erase({ account: "local", sender: "ada-id" });
  expect(spawnSync("grep", ["-rlE", '"id":"ada-id"|:ada-id:', data], { encoding: "utf8" }).stdout).toBe("");
  expect((await gateway.admin.listInbox({ status: "done" })).items).toHaveLength(1);
});

it("erases what was sent to another address of a person's chat", async () => {
  const qa = qaChannel(makeQaRoom());
  const aliased = {
    isAlias: (to) => to.startsWith("user:"),
    directTarget: (id) => ({ kind: "direct", id: `user:${id}` }),
  };
  const layer = (config) =>
    Layer.map(qa.layer(config), (built) => Context.make(Adapter, { ...Context.get(built, Adapter), ...aliased }));
  const { open } = makeEmbedded({ account: { channel: { ...qa, layer } } });
  const gateway = await open();
  for (const to of ["user:ada", "user:bob", "user:cy"]) await gateway.send({ account: "local", to, text: "Hello" });
  await gateway.request("/hooks/local", { sender: "ada", text: "Hi" });
  await eventually(async () => (await gateway.admin.listIntents({ status: "sent" })).items.length === 4);
  // The channel knows Bob's address. Ada's chat is known only by the alias that her turn taught.
  for (const sender of ["bob", "user:ada"]) await gateway.admin.erase({ account: "local", sender });
  expect((await gateway.admin.listIntents({})).items.map(({ to }) => to)).toEqual(["user:cy"]);
});

it("erases an answer in a group that is stored far from anything else of the person's", async () => {
  let gateway: Awaited<ReturnType<typeof open>>;
  const fill = () =>
    Promise.all(Array.from({ length: 130 }, () => gateway.submit({ account: "local", to: "bob", text: "BOBWORDS" })));
  const main = () => fill().then(() => "ADAANSWER");
  const { open } = makeEmbedded({ accounts: { local: CHAT }, agents: { main } });
  gateway = await open();
  await gateway.request("/hooks/local", { sender: "ada-id", conversation: "team", text: "Hello" });
  const inGroup = async () => (await gateway.admin.listIntents({ to: "team" })).items.length;
  await eventually(inGroup);
  await fill();
  const { removed } = await gateway.admin.erase({ account: "local", sender: "ada-id" });
  expect([removed.events, removed.intents, await inGroup()]).toEqual([1, 1, 0]);
});

it("skips no row that holds an id, a name or a record, whatever its characters and however deep its JSON", () => {
  const text = fc.string({ unit: fc.constantFrom(...'a7"\\\n\0é😀 ', "\ud800"), minLength: 1 });
  const mentions = (id, name) =>
    mayMention({ account: "local", person: { ids: new Set([id]) }, records: new Set(["in_1.cancel2"]) }, [name]);
  fc.assert(
    fc.property(text, (value) => {
      const json = JSON.stringify({ sender: value });
      expect([json, JSON.stringify({ body: json })].map(mentions(value, "Ada"))).toEqual([true, true]);
      expect(mentions("ada-id", value)(JSON.stringify({ text: `Quoting ${value}: "hi"` }))).toBe(true);
    }),
    { seed: 1 },
  );
  const rows = ['{"eventId":"in_1.cancel2"}', '{"eventId":"in_1","sender":"bob"}'];
  expect(rows.map(mentions("ada-id", "Ada"))).toEqual([true, false]);
});

it("retention takes old messages out of the local chat's file", async () => {
  const { open, data } = makeEmbedded({ accounts: { local: CHAT } });
  const gateway = await open();
  await gateway.request("/v1/messages?wait=true", { account: "local", to: "you", text: "PRIVATE" });
  await gateway.request("/v1/prune", { olderThan: "0s" });
  expect(spawnSync("grep", ["-rl", "PRIVATE", data], { encoding: "utf8" }).stdout).toBe("");
});

const json = JSON.stringify;
const session = json(["a", "qa:bot", "7"]);

it.each([
  // The table, a key and a value; then whether it goes with sender 7, with account a, and with a removed account a.
  [["chat", "a", "7", "entries"], "1", { text: "hi" }, true, true, true],
  [["chat", "a", "8", "entries"], "7", { text: "in_found" }, false, true, true],
  [["chat", "b", "7", "entries"], "1", {}, false, false, false],
  [["handoff"], "CODE", { account: "a", customer: { id: "7" } }, true, true, true],
  [["handoff"], "CODE", { account: "b", customer: { id: "7" }, staffAccount: "a" }, false, false, false],
  [["handoff session", "a"], session, "CODE", true, true, true],
  [["approval", session], "code", {}, true, true, true],
  [["chat question", "staff", "C1"], "CODE", "in_found", true, true, true],
  [["form in progress", "a"], '["group"] 7', {}, true, true, true],
  [["form in progress", "a"], '["group"] 77', {}, false, true, true],
  [["last answered", "a"], '["group"]', "7", true, true, true],
  [["callbacks", "failed", "billing"], "k", { body: json({ data: { account: "a", to: "7" } }) }, true, true, true],
  [["adapter", "a", "qa:bot"], "session", { to: "7" }, false, false, true],
  [["last answered", "a"], '["group"]', { limited: "7" }, true, true, true],
  [["moved", "a"], "6", "7", true, false, true],
  [["unfinished change"], "0:1", { account: "a", target: "7" }, true, false, false],
  [["chain timers"], "0:in_found.1", {}, false, false, false],
  [["cursor", "a"], "qa:bot", "7", false, false, true],
  [["login", "a"], "7", "sealed", false, false, true],
  [["account"], "b", { staff: { account: "a", to: "7" } }, false, false, false],
])("the value %j %s", (scope, name, value, ...expected) => {
  const row = { scope: json(scope), name, content: json(value), expires: false };
  const whole = { account: "a", isConfigured: true, records: new Set(["in_found"]) };
  const subjects = [{ ...whole, person: { ids: new Set(["7"]) } }, whole, { ...whole, isConfigured: false }];
  expect(subjects.map((subject) => isSubjectsValue(subject, row))).toEqual(expected);
});

it.each([
  ["file:1", { conversation: "7", content: "a Teams file that waits to be accepted" }, true],
  ["file:2", { conversation: "8", content: "another person's" }, false],
  ["sent:3EB0A", btoa("a WhatsApp message of 0.1.0, to nobody in particular"), true],
  ["sent:3EB0B", { bytes: btoa("one whose owner is in the index of copies") }, false],
])("the channel's value %s", (name, value, isErased) => {
  const subject = { account: "a", isConfigured: true, records: new Set(), person: { ids: new Set(["7"]) } };
  const row = { scope: json(["adapter", "a", "bot"]), name, content: json(value), expires: true };
  expect(isSubjectsValue(subject, row)).toBe(isErased);
});
