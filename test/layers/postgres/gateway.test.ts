import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { eventually, makeInstallation } from "../../support/gatewayProcess.js";
import { freePort, hasPostgres, query, startPostgres } from "../../support/postgres.js";

describe.skipIf(!hasPostgres)("one gateway on Postgres", () => {
  let server: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => {
    server = await startPostgres();
  });
  afterAll(() => server.remove());

  const said = async (gateway) => (await gateway.request("/hooks/local")).body.messages.map(({ text }) => text);

  it("answers, refuses work while the database is away, and resumes unaided", async () => {
    const database = await server.createDatabase();
    const gateway = await makeInstallation({ database, agents: { main: { type: "echo" } } }).start();
    await gateway.request("/hooks/local", { text: "hello" });
    await eventually(async () => (await said(gateway)).length === 2);
    const send = (text) => gateway.request("/v1/messages?wait=true", { account: "local", to: "you", text });

    await server.stop("immediate");
    expect((await send("refused")).status).toBe(503);
    await server.start();
    await eventually(async () => (await send("again")).status === 200);
    expect(await said(gateway)).toEqual(["hello", "hello", "again"]);
    expect(await query(database, "SELECT status FROM waybill.intents")).toEqual([
      { status: "sent" },
      { status: "sent" },
    ]);
    expect(await gateway.kill("SIGTERM")).toBe(0);
  });

  it("refuses a second gateway, lets a command in, and hands over at once when killed", async () => {
    const database = await server.createDatabase();
    const [first, second] = [makeInstallation({ database }), makeInstallation({ database })];
    const gateway = await first.start();
    const refused = await second.cli(["start"]);
    expect(refused).toMatchObject({ code: 3, stderr: expect.stringContaining("Another Waybill gateway") });

    const sent = await second.cli(["send", "--to", "you", "--wait", "from afar"]);
    expect(sent).toMatchObject({ code: 0, stderr: "" });
    expect(await said(gateway)).toEqual(["from afar"]);
    await gateway.kill();
    expect((await (await second.start()).request("/readyz")).status).toBe(200);
  });

  it.each(["alone", "in a cluster"])("shows a command on another machine a gateway that runs %s", async (how) => {
    const cluster = how === "alone" ? undefined : { port: await freePort() };
    const config = { database: await server.createDatabase(), cluster, http: { port: 0, token: "one-token-for-all" } };
    const gateway = await makeInstallation(config).start();
    // It has another identity, so a login of its own would show.
    const afar = makeInstallation({
      ...config,
      accounts: { local: { channel: "qa", name: "other" }, extra: { channel: "qa" } },
    });
    const ask = async (command) => JSON.parse((await afar.cli([command, "--json"])).stdout);
    await eventually(async () => (await gateway.request("/v1/status")).body.accounts[0].state === "connected");
    await eventually(async () => (await ask("status")).accounts[0].state === "connected");

    const [status, doctor, reload] = await Promise.all([ask("status"), ask("doctor"), afar.cli(["reload"])]);
    expect(status).toMatchObject({
      running: true,
      problems: [{ account: "extra", kind: "standby" }],
    });
    expect(doctor.checks.at(-1).message).toContain("Logged in as waybill");
    expect(reload).toMatchObject({ code: 3, stderr: expect.stringContaining("runs elsewhere") });
    await gateway.kill();
    expect(await ask("status")).toMatchObject({
      running: false,
      accounts: [{ state: "stopped" }, { state: "stopped" }],
    });
  });

  it("loads the driver only with `database`, and the cluster only with `cluster`", async () => {
    const loadedWith = async (config) => {
      const gateway = await makeInstallation(config, { NODE_DEBUG: "esm" }).start();
      await gateway.kill();
      const files = new Set(gateway.log.match(/file:\S+\/dist\/\S+?\.js/g));
      const code = Array.from(files, (file) => readFileSync(new URL(file), "utf8")).join("");
      return ["pg-protocol", "@effect/cluster"].filter((name) => code.includes(name));
    };
    const database = await server.createDatabase();
    const node = { database, cluster: { port: await freePort() }, http: { port: 0, token: "one-token-for-all" } };
    expect(await loadedWith({})).toEqual([]);
    expect(await loadedWith({ database })).toEqual(["pg-protocol"]);
    expect(await loadedWith(node)).toEqual(["pg-protocol", "@effect/cluster"]);
  });

  it("names a cluster port that is taken", async () => {
    const config = { database: await server.createDatabase(), http: { port: 0, token: "one-token-for-all" } };
    const refused = await makeInstallation({ ...config, cluster: { port: server.port } }).cli(["start"]);
    expect(refused).toMatchObject({ code: 3, stderr: expect.stringContaining("See cluster.host and cluster.port") });
  });

  it.each([
    ["a missing database", () => server.url.replace(/postgres$/, "absent"), 'database "absent" does not exist'],
    ["a malformed address", () => "postgres://user:hunter2@127.0.0.1:port/db", "Invalid URL"],
    ["another encoding", () => server.createDatabase("ENCODING 'LATIN1' TEMPLATE template0"), "needs UTF8"],
  ])("names the cause for %s", async (_name, address, cause) => {
    const { code, stderr } = await makeInstallation({ database: await address() }).cli(["start"]);
    expect({ code, stderr }).toEqual({ code: 3, stderr: expect.stringContaining(cause) });
    expect(stderr).not.toContain("hunter2");
  });
});
