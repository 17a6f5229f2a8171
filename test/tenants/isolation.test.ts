// Tries every operation in the served OpenAPI document with another tenant's key. A new operation is covered as it is;
// one that needs a value which cannot be made up fails here until it gets one in SAMPLES.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { expect, it, onTestFinished } from "vitest";
import { makeQaRoom, qaChannel } from "../../src/testing/index.js";
import { makeEmbedded, TOKEN } from "../support/embedded.js";
import { ALL_SCOPES, callerOf, makeTenant, until } from "./support.js";

/** Every name and text of the other tenant has this in it. */
const MARK = "zebra";
const [THEIRS, THEIRS_STORED] = [`${MARK}-file`, `${MARK}-stored`];

/** Values for fields that are required, or without which a request says nothing. */
const SAMPLES = {
  to: "ann",
  sender: "ann",
  text: "hello",
  channel: "qa",
  app: "app",
  name: "name",
  accounts: ["mine"],
  scopes: ["read"],
};
const ALWAYS_GIVEN = ["text", "sender"];
/** Fields that name a record and not an account. */
const RECORD_FIELDS = ["id", "code", "who", "sessionKey"];
/** Cases that the document cannot show, because an account's config is open-ended. */
const MORE_CASES = {
  putAccount: [{ id: "mine-new", channel: "qa", staff: { account: THEIRS, to: "ann" } }],
};

const populate = async () => {
  const rooms = { mine: makeQaRoom(), [THEIRS]: makeQaRoom() };
  // Each room counts its message ids from 1.
  for (let skipped = 0; skipped < 1000; skipped++) rooms.mine.nextId();
  const sessions = [];
  const gateway = await makeEmbedded().open({
    accounts: {
      mine: { channel: qaChannel(rooms.mine), dm: "open" },
      [THEIRS]: { channel: qaChannel(rooms[THEIRS]), allowFrom: ["ann", "bea"], staff: { to: "desk" } },
    },
    agents: {
      main: async function* (turn) {
        sessions.push(turn.sessionKey);
        yield turn.sender.id === "bea" ? { type: "handoff" } : `${MARK} answer`;
      },
    },
    slackApps: { app: { clientId: "1", clientSecret: "s", signingSecret: "s", publicUrl: "https://gateway.test" } },
  });
  const root = callerOf(gateway, TOKEN);
  const owner = await makeTenant(gateway, [THEIRS, THEIRS_STORED], { name: MARK });
  expect((await owner(`PUT /v1/accounts/${THEIRS_STORED}`, { channel: "qa" })).status).toBe(200);
  const send = async (fields, wait = true) =>
    (await owner(`POST /v1/messages?wait=${wait}`, { account: THEIRS, to: "ann", text: MARK, ...fields })).body;
  const sent = await send({ idempotencyKey: "shared" });
  const scheduled = await send({ sendAt: new Date(Date.now() + 3_600_000).toISOString() }, false);
  rooms[THEIRS].fail({ answer: { kind: "permission", certainty: "not_sent", message: MARK }, matching: "doomed" });
  const failed = await send({ text: "doomed" });
  await root(`POST /hooks/${THEIRS}`, { sender: "ann", text: MARK, id: `${MARK}-message` });
  await root(`POST /hooks/${THEIRS}`, { sender: `${MARK}-stranger`, text: MARK });
  await until(() => rooms[THEIRS].texts("ann")).toContain(`${MARK} answer`);
  await root(`POST /hooks/${THEIRS}`, { sender: "bea", text: MARK });
  await until(() => rooms[THEIRS].texts("bea")).toHaveLength(1);
  const [handoff] = (await owner("GET /v1/handoffs")).body.items;
  await until(async () => (await owner("GET /v1/intents?status=waiting")).body.items.length).toBeLessThan(2);
  await until(async () => (await owner("GET /v1/inbox?status=waiting")).body.items).toEqual([]);
  await until(() => rooms[THEIRS].texts(`${MARK}-stranger`)).toHaveLength(1);
  await until(async () => (await owner("GET /v1/intents?status=sending")).body.items).toEqual([]);
  const [pairing] = (await owner("GET /v1/pairings")).body.items;
  const events = (await owner("GET /v1/inbox")).body.items.map(({ id }) => id);
  expect([sent.status, scheduled.status, failed.status]).toEqual(["sent", "pending", "failed"]);

  const records = [sent.id, scheduled.id, failed.id, ...events, owner.id, pairing.code, handoff.code];
  const names = [
    THEIRS,
    THEIRS_STORED,
    pairing.sender,
    sessions[0],
    `${MARK}-message`,
    sent.receipt.platformMessageIds[0],
  ];
  const state = async () => [
    ...(await Promise.all(["intents", "inbox", "pairings", "handoffs"].map((kind) => owner(`GET /v1/${kind}`)))).map(
      ({ body }) => body,
    ),
    (await owner("GET /v1/accounts")).body.items.map(({ id, state, updatedAt }) => [id, state, updatedAt]).sort(),
    rooms[THEIRS].all(),
  ];
  return { gateway, root, records, candidates: [...records, ...names], state };
};

const operationsIn = (document) => {
  const resolve = (schema) => {
    if (schema?.$ref) return resolve(document.components.schemas[schema.$ref.split("/").at(-1)]);
    return schema?.anyOf
      ? resolve(schema.anyOf.find((one) => resolve(one).type === "array") ?? schema.anyOf[0])
      : schema;
  };
  const sample = (name, given) => {
    const schema = resolve(given);
    if (name === "account") return "mine";
    if (Object.hasOwn(SAMPLES, name)) return SAMPLES[name];
    if (schema.enum) return schema.enum[0];
    if (schema.type === "array") return [sample(name, schema.items)];
    if (schema.type !== "object") return "x";
    const wanted = Object.entries(schema.properties).filter(([key]) =>
      [...(schema.required ?? []), ...ALWAYS_GIVEN].includes(key),
    );
    return Object.fromEntries(wanted.map(([key, inner]) => [key, sample(key, inner)]));
  };
  /** A value for each place, at any depth, that takes an account, with the other tenant's account there. */
  const withTheirAccount = (name, given, depth = 0) => {
    const schema = resolve(given);
    if (name === "account") return [THEIRS, THEIRS_STORED];
    if (depth > 4) return [];
    if (schema.type === "array") return withTheirAccount(name, schema.items, depth + 1).map((item) => [item]);
    return Object.entries(schema.properties ?? {}).flatMap(([key, inner]) =>
      withTheirAccount(key, inner, depth + 1).map((value) => ({ ...sample(name, schema), [key]: value })),
    );
  };
  return Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { operationId: name, parameters = [], requestBody, ...rest }]) => {
      const body = resolve(requestBody?.content["application/json"].schema) ?? {};
      const inUrl = parameters.filter((one) => one.in !== "header");
      const properties = { ...body.properties, ...Object.fromEntries(inUrl.map((one) => [one.name, one.schema])) };
      const required = [...(body.required ?? []), ...inUrl.filter((one) => one.required).map((one) => one.name)];
      const input = { type: "object", properties, required };
      const request = (fields) => {
        const { ...left } = fields;
        const take = (key) => [left[key], delete left[key]][0];
        const filled = path.replace(/\{(\w+)\}/g, (_, key) => encodeURIComponent(take(key)));
        return requestBody
          ? [`${method.toUpperCase()} ${filled}`, left]
          : [`${method.toUpperCase()} ${filled}?${new URLSearchParams(left)}`];
      };
      const statuses = resolve(properties.status)?.enum?.map((status) => ({ status })) ?? [];
      return {
        name,
        permission: rest["x-permission"],
        takesBodies: "bodies" in properties,
        recordFields: RECORD_FIELDS.filter((field) => required.includes(field)),
        plain: [{}, ...statuses].map((fields) => ({ ...sample("", input), ...fields })),
        foreign: [...withTheirAccount("", input), ...(MORE_CASES[name] ?? [])],
        request,
      };
    }),
  );
};

/** The event stream never ends, so it is read from its start until it has caught up with the tenant's own last event. */
const readEvents = async ({ url }, token, query, last) => {
  const response = await fetch(`${url}/v1/events?after=start&${query}`, {
    headers: { authorization: `Bearer ${token}` },
  });
  let text = "";
  for await (const piece of response.body.pipeThrough(new TextDecoderStream())) {
    text += piece;
    if (text.includes(last)) break;
  }
  return text;
};

it("shows one tenant nothing of another, and lets it change nothing, through any operation", async () => {
  const { gateway, root, records, candidates, state } = await populate();
  const tenant = await makeTenant(gateway, ["mine", "mine-new"]);
  const operations = operationsIn((await tenant("GET /v1/openapi.json")).body);
  const before = await state();
  const expectNoLeak = (text, asked, label) => {
    const given = decodeURIComponent(JSON.stringify(asked));
    const leaked = [MARK, ...records].filter((secret) => text.includes(secret) && !given.includes(secret));
    expect.soft(leaked, label).toEqual([]);
  };

  const controls = [];
  for (const { name, permission, plain, foreign, recordFields, request, takesBodies } of operations) {
    if (permission === "root") {
      expect.soft((await tenant(...request(plain[0]))).status, name).toBe(403);
      continue;
    }
    const byRecord = recordFields.flatMap((field) => candidates.map((value) => ({ ...plain[0], [field]: value })));
    const withRecord = foreign.map((fields) => (fields.id === "x" ? { ...fields, id: records[0] } : fields));
    const cases = [...byRecord, ...withRecord].map(request);
    const statuses = [];
    for (const asked of cases) {
      const { status, text } = await tenant(...asked);
      statuses.push(status);
      expect.soft([400, 404], `${JSON.stringify(asked)} gave ${text}`).toContain(status);
      expectNoLeak(text, asked, JSON.stringify(asked));
    }
    if (cases.length > 0) {
      expect.soft(statuses, `${name} was refused as invalid: add what it needs to SAMPLES`).toContain(404);
      controls.push({ name, cases });
    }
    if (recordFields.length > 0 || name === "streamEvents") continue;
    for (const fields of plain) {
      const asked = request(takesBodies ? { ...fields, bodies: true } : fields);
      const { status, text } = await tenant(...asked);
      expect.soft(status < 300 || status === 409, `${JSON.stringify(asked)} gave ${text}`).toBe(true);
      expectNoLeak(text, asked, JSON.stringify(asked));
    }
  }

  // The other tenant has used this idempotency key for other content.
  const own = await tenant("POST /v1/messages", { account: "mine", to: "ann", text: "mine", idempotencyKey: "shared" });
  expect(own.status).toBe(202);
  await tenant("POST /v1/accounts/mine/pause");
  expectNoLeak(await readEvents(gateway, tenant.key, "", own.body.id), [], "events");
  expectNoLeak(await readEvents(gateway, tenant.key, "type=audit", "pauseAccount"), [], "audit events");
  const { text: metrics } = await tenant("GET /metrics");
  expect(metrics).toContain('account="mine"');
  expect(metrics).not.toMatch(/zebra|^process_|^waybill_store/m);
  expect((await tenant(`GET /hooks/${THEIRS}`)).status).toBe(401);
  expect(await state()).toEqual(before);

  // The same requests do find something for root, so the 404s above came from the key's limits.
  await tenant("POST /v1/accounts/mine/resume");
  const removesLast = (a, b) =>
    /^(remove|revoke|delete|erase)/.test(a.name) - /^(remove|revoke|delete|erase)/.test(b.name);
  for (const { name, cases } of controls.filter((one) => one.name !== "streamEvents").sort(removesLast)) {
    let found = false;
    for (const asked of cases) found ||= ![400, 404].includes((await root(...asked)).status);
    expect
      .soft(found, `${name} finds none of the other tenant's records even for root: add one in populate`)
      .toBe(true);
  }
});

it("offers a tenant only its own targets over MCP, under its own idempotency keys and scopes", async () => {
  const rooms = { mine: makeQaRoom(), [THEIRS]: makeQaRoom() };
  const gateway = await makeEmbedded().open({
    accounts: Object.fromEntries(Object.entries(rooms).map(([id, room]) => [id, { channel: qaChannel(room) }])),
    mcp: { targets: { own: { account: "mine", to: "ann" }, [MARK]: { account: THEIRS, to: "ann" } } },
  });
  const connect = async (accounts) => {
    const requestInit = { headers: { authorization: `Bearer ${(await makeTenant(gateway, accounts)).key}` } };
    const client = new Client({ name: "test", version: "1" });
    await client.connect(new StreamableHTTPClientTransport(new URL(`${gateway.url}/mcp`), { requestInit }));
    onTestFinished(() => client.close());
    return client;
  };
  const send = (client, target, text) =>
    client.callTool({ name: "send_message", arguments: { target, text, idempotencyKey: "shared" } });
  const [tenant, owner] = [await connect(["mine"]), await connect([THEIRS])];

  expect((await send(owner, MARK, MARK)).isError).toBeFalsy();
  const listed = await tenant.listTools();
  expect(
    listed.tools.map(({ name }) => name),
    "try a new tool here",
  ).toEqual(["send_message"]);
  expect((await send(tenant, MARK, "intruder")).isError).toBe(true);
  expect(JSON.stringify([listed, await send(tenant, "own", "mine")])).not.toContain(MARK);
  expect([rooms.mine.texts("ann"), rooms[THEIRS].texts("ann")]).toEqual([["mine"], [MARK]]);

  const reader = await makeTenant(gateway, ["mine"], { scopes: ["read"] });
  const outsider = await makeTenant(gateway, ["elsewhere"]);
  expect([(await reader("POST /mcp", {})).status, (await outsider("POST /mcp", {})).status]).toEqual([403, 404]);
});

it("asks every operation for a token, and for the scope that the document names", async () => {
  const gateway = await makeEmbedded().open();
  const lacking = {};
  for (const scope of ALL_SCOPES)
    lacking[scope] = await makeTenant(gateway, ["*"], { scopes: ALL_SCOPES.filter((one) => one !== scope) });
  const operations = operationsIn((await callerOf(gateway, TOKEN)("GET /v1/openapi.json")).body);
  expect(operations.length).toBeGreaterThan(30);
  for (const { name, permission, plain, request, takesBodies } of operations) {
    const asked = request(plain[0]);
    expect.soft((await callerOf(gateway, "wrong")(...asked)).status, name).toBe(401);
    if (permission !== "any")
      expect.soft((await (lacking[permission] ?? lacking.bodies)(...asked)).status, name).toBe(403);
    if (takesBodies)
      expect.soft((await lacking.bodies(...request({ ...plain[0], bodies: true }))).status, name).toBe(403);
  }
  expect((await callerOf(gateway, "wrong")("GET /v1/openapi.json")).status).toBe(401);
  expect((await lacking.read("GET /metrics")).status).toBe(403);
});
