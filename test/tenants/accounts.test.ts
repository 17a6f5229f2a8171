import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import * as SchemaAST from "effect/SchemaAST";
import { expect, it } from "vitest";
import { AccountSettings } from "../../src/domain/settings/Settings.js";
import { Admin, Gateway } from "../../src/index.js";
import { ROOT_ONLY_KEY } from "../../src/layers/accounts/AccountPolicy.js";
import { BUILT_IN_CHANNELS } from "../../src/layers/config/Channels.js";
import { makeEmbedded, TOKEN } from "../support/embedded.js";
import { callerOf, makeTenant, startTelegram, until, WEBHOOK_SECRET } from "./support.js";

it("an account that was added at run time has staff, who answer a hand-off by replying to it", async () => {
  const main = () => ({ type: "handoff" });
  const team = { allowGroups: ["desk"], allowFrom: ["sam"] };
  const { open, room: desk } = makeEmbedded({ account: team, agents: { main } });
  const gateway = await open();
  const staff = (text, fields) =>
    gateway.request("/hooks/local", { sender: "sam", conversation: "desk", text, ...fields });
  await staff("Before it was added", { quote: { messageId: "0", text: "" } });
  await gateway.admin.putAccount({ id: "shop", channel: "qa", dm: "open", staff: { account: "local", to: "desk" } });
  await gateway.request("/hooks/shop", { sender: "ann", text: "human" });
  await until(async () => (await gateway.admin.listIntents({ status: "sent" })).items.length).toBe(2);
  await staff("Hello Ann", { quote: { messageId: desk.visible().at(-1).id, text: "" } });
  const sent = async () => JSON.stringify(await gateway.admin.listIntents({ account: "shop", bodies: true }));
  await until(sent).toContain("sam: Hello Ann");
});

it("adds, changes and removes an account, keeps it across a restart, and disturbs no other", async () => {
  const { fake, config, say } = await startTelegram();
  const { open } = makeEmbedded();
  const first = await open();
  await until(() => first.accounts()[0].state).toBe("connected");
  const [local] = first.accounts();
  const added = await callerOf(first, TOKEN)("PUT /v1/accounts/shop", config);
  expect(added.body).toMatchObject({
    id: "shop",
    source: "api",
    problems: [],
    identity: "4242",
    updatedBy: "an operator",
  });
  expect(added.body.config).toEqual({ ...config, token: "<redacted>", webhookSecret: "<redacted>" });
  await say(`${first.url}/hooks/shop`, "one");
  await until(() => fake.texts("1001")).toEqual(["one"]);

  // What was read can be sent back with a change.
  await first.admin.putAccount({ ...added.body.config, id: "shop", dm: "disabled" });
  expect(first.accounts()[0]).toEqual(local);
  await first.close();
  const second = await open();
  expect((await say(`${second.url}/hooks/shop`, "two")).status).toBe(200);
  expect((await second.admin.listInbox()).items[0].status).toBe("dropped");

  const root = callerOf(second, TOKEN);
  expect((await root("DELETE /v1/accounts/shop")).body).toEqual({ id: "shop" });
  expect((await say(`${second.url}/hooks/shop`, "three")).status).toBe(404);
  expect((await root("DELETE /v1/accounts/shop")).status).toBe(404);
  expect((await root("GET /v1/intents?account=shop")).body.items).toHaveLength(1);
  await second.close();
  expect((await open()).accounts().map(({ id }) => id)).toEqual(["local"]);
});

it("checks credentials first, and changes nothing when it refuses", async () => {
  const { config, server, fake } = await startTelegram();
  const gateway = await makeEmbedded().open();
  const root = callerOf(gateway, TOKEN);
  await root("PUT /v1/accounts/shop", config);
  for (const [id, keys, status, cause] of [
    ["shop", { token: "1:wrong-token" }, 400, /login was refused.*docs\/channels\/telegram/],
    ["shop", { token: undefined }, 400, /token: is required/],
    ["shop", { alowFrom: [] }, 400, /Did you mean "allowFrom"/],
    ["shop", { channel: "telegarm" }, 400, /Did you mean "telegram"/],
    ["shop", { channel: "./evil.js" }, 400, /must be built in/],
    ["shop", { token: `$\{TOKEN}` }, 400, /only the config file/],
    ["shop", { agent: "nobody" }, 400, /no agent "nobody"/],
    ["shop", { staff: { account: "nowhere", to: "1" } }, 404, /no account "nowhere"/],
    ["shop", { allowFrom: Array(50_000).fill("12345") }, 400, /256 KiB/],
    ["new", { token: "<redacted>" }, 400, /no stored value/],
    ["a%20b", {}, 400, /expected a name/],
    ["local", {}, 409, /in the config file/],
  ]) {
    const answer = await root(`PUT /v1/accounts/${id}`, { ...config, ...keys });
    expect.soft([answer.status, answer.body.message]).toEqual([status, expect.stringMatching(cause)]);
    expect.soft(answer.text).not.toContain("wrong-token");
  }
  expect((await root("DELETE /v1/accounts/local")).status).toBe(409);
  await gateway.send({ account: "shop", to: "1001", text: "still here" });
  expect(fake.texts("1001")).toEqual(["still here"]);

  await Effect.runPromise(server.stop);
  expect(await root("PUT /v1/accounts/late", config)).toMatchObject({
    status: 503,
    text: expect.stringContaining("check=false"),
  });
  expect((await root("PUT /v1/accounts/late?check=false", config)).status).toBe(200);
});

it("lets a key set no address, program, agent or staff chat but its own, and keeps those that root set", async () => {
  const { config } = await startTelegram();
  const gateway = await makeEmbedded({ agents: { main: () => "main", coder: () => "coder" } }).open();
  const tenant = await makeTenant(gateway, ["shop"]);
  for (const [keys, status] of [
    [config, 403],
    [{ channel: "irc", host: "127.0.0.1", nick: "a" }, 403],
    [{ channel: "signal", number: "+15550100" }, 403],
    [{ channel: "qa", proxy: "http://127.0.0.1:1" }, 403],
    [{ channel: "qa", agent: "coder" }, 403],
    [{ channel: "qa", staff: { account: "local", to: "ann" } }, 404],
  ])
    expect.soft((await tenant("PUT /v1/accounts/shop", keys)).status, JSON.stringify(keys)).toBe(status);

  const staff = { account: "local", to: "ann" };
  await gateway.admin.putAccount({ ...config, id: "shop", agent: "coder", staff });
  const { body: shown } = await tenant("GET /v1/accounts/shop");
  expect(shown.config).toMatchObject({ apiUrl: "<redacted>", agent: "<redacted>", staff: "<redacted>", dm: "open" });
  expect((await tenant("PUT /v1/accounts/shop", { ...shown.config, staff: { ...staff, to: "bob" } })).status).toBe(404);
  const { apiUrl, ...own } = config;
  const changed = await tenant("PUT /v1/accounts/shop", { ...own, webhookSecret: `${WEBHOOK_SECRET}2` });
  expect(changed.body.updatedBy).toBe(`tenant (${tenant.id})`);
  expect((await gateway.admin.getAccount({ id: "shop" })).config).toMatchObject({ apiUrl, agent: "coder", staff });

  // The account does not run as the key that last changed it.
  await gateway.admin.revokeKey({ id: tenant.id });
  const { id } = await gateway.send({ account: "shop", to: "1001", text: "hi" });
  expect(await gateway.intent(id)).toMatchObject({ status: "sent" });
});

it("keeps for root every key of a built-in channel that takes only an address", async () => {
  const NOT_CONTACTED = ["web.origins", "googlechat.audience"];
  const addresses = ["https://a.test", "wss://a.test", "tcp://a.test:1", "socks5://a.test:1"];
  const schemas = [["any", AccountSettings]];
  for (const [id, load] of BUILT_IN_CHANNELS) schemas.push([id, (await load()).default.config]);
  const found = schemas.flatMap(([id, { ast }]) => {
    const struct = ast._tag === "Refinement" ? ast.from : ast;
    const fields = SchemaAST.getPropertySignatures(struct._tag === "Transformation" ? struct.from : struct);
    const takes = (type, value) => Schema.decodeUnknownOption(Schema.make(type))(value)._tag === "Some";
    return fields
      .filter(({ type }) => addresses.some((address) => takes(type, address)) && !takes(type, "a_long_word"))
      .map(({ name }) => [id, name]);
  });
  expect(found).toContainEqual(["nostr", "relays"]);
  expect(found.filter(([id, key]) => !ROOT_ONLY_KEY.test(key) && !NOT_CONTACTED.includes(`${id}.${key}`))).toEqual([]);
});

it("lists accounts a page at a time, those with problems first, and filters them", async () => {
  const gateway = await makeEmbedded().open();
  for (const id of ["c", "a", "z", "b"]) await gateway.admin.putAccount({ id, channel: "qa" });
  await gateway.admin.pauseAccount({ id: "z" });
  const states = async () => (await gateway.admin.listAccounts()).items.map(({ state }) => state);
  await until(states).toEqual(["paused", ...Array(4).fill("connected")]);
  const pages = [];
  for (let cursor: string | undefined; pages.length === 0 || cursor; ) {
    const page = await gateway.admin.listAccounts({ limit: 2, cursor });
    expect(page).toMatchObject({ total: 5, withProblems: 1 });
    pages.push(page.items.map(({ id }) => id).join());
    cursor = page.next;
  }
  expect(pages).toEqual(["z,a", "b,c", "local"]);
  const ids = async (filter) => (await gateway.admin.listAccounts(filter)).items.map(({ id }) => id).join();
  expect(
    await Promise.all(
      [{ problems: true }, { source: "file" }, { search: "LOC" }, { state: "connected", source: "api" }].map(ids),
    ),
  ).toEqual(["z", "local", "local", "a,b,c"]);
});

it("leaves stored accounts alone at a reload, lets the file win a name, and keeps an agent that they need", async () => {
  const { data } = makeEmbedded();
  const file = join(data, "waybill.json");
  const write = (accounts, agents = ["main", "other"]) =>
    writeFileSync(
      file,
      JSON.stringify({ data, accounts, agents: Object.fromEntries(agents.map((name) => [name, { type: "echo" }])) }),
    );
  const withAdmin = (use) =>
    Effect.runPromise(
      Effect.flatMap(Admin, (admin) =>
        Effect.promise(() => use((name, input) => Effect.runPromise(admin[name](input)))),
      ).pipe(Effect.provide(Gateway.layerFromFile(file))),
    );
  write({});
  await withAdmin(async (call) => {
    const source = async () => (await call("getAccount", { id: "shop" }).catch(() => ({}))).source;
    await call("putAccount", { id: "shop", channel: "qa", agent: "other" });
    write({ a: { channel: "qa" } });
    expect(await call("reload")).toMatchObject({ started: ["a"], stopped: [] });
    write({}, ["main"]);
    await expect(call("reload")).rejects.toThrow("agents.other is needed by account shop");
    write({ shop: { channel: "qa" } });
    await call("reload");
    await until(source).toBe("file");
    write({});
    await call("reload");
    await until(source).toBe("api");
  });

  // At a start, an account that cannot be built is a problem, and not a reason to stop the others.
  write({ a: { channel: "qa" } }, ["main"]);
  await withAdmin(async (call) => {
    const { state, problems } = await call("getAccount", { id: "shop" });
    expect([state, problems[0].message]).toEqual(["parked", expect.stringContaining('no agent "other"')]);
    await call("putAccount", { id: "shop", channel: "qa" });
    await until(async () => (await call("getStatus")).ok).toBe(true);
  });
});
