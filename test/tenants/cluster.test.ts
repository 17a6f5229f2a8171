import { expect, it, onTestFinished } from "vitest";
import { makeInstallation } from "../support/gatewayProcess.js";
import { freePort, hasPostgres, startPostgres } from "../support/postgres.js";
import { callerOf, startTelegram, until } from "./support.js";

const TOKEN = "one-token-for-all";
const WITH_KEY = { WAYBILL_SECRET_KEY: "one-secret-key-for-every-node-of-it" };

it.skipIf(!hasPostgres)("answers an account from another node after the one that added it is killed", async () => {
  const postgres = await startPostgres();
  onTestFinished(postgres.remove);
  const makeNode = async (env) =>
    makeInstallation(
      { database: postgres.url, cluster: { port: await freePort() }, http: { port: 0, token: TOKEN }, accounts: {} },
      env,
    );
  const [first, second] = await Promise.all([1, 2].map(async () => (await makeNode(WITH_KEY)).start()));
  const [onFirst, onSecond] = [callerOf(first, TOKEN), callerOf(second, TOKEN)];
  const { fake, config, say } = await startTelegram();

  expect((await onFirst("PUT /v1/accounts/shop", config)).status).toBe(200);
  expect((await say(`${second.url}/hooks/shop`, "at once")).status).toBe(200);
  await onFirst("PUT /v1/accounts/gone", { channel: "qa" });
  await until(async () => (await onSecond("GET /v1/accounts")).body.total).toBe(2);
  await onFirst("DELETE /v1/accounts/gone");
  await until(async () => (await onSecond("GET /v1/accounts")).body.total).toBe(1);

  const { body: key } = await onFirst("POST /v1/keys", { name: "shop", accounts: "shop", scopes: "read" });
  expect((await callerOf(second, key.key)("GET /v1/me")).status).toBe(200);
  await onFirst(`DELETE /v1/keys/${key.id}`);
  expect((await callerOf(second, key.key)("GET /v1/me")).status).toBe(401);
  await until(async () => (await onFirst("GET /v1/intents?status=sent")).body.items).toHaveLength(1);

  await first.kill();
  expect((await say(`${second.url}/hooks/shop`, "after the kill")).status).toBe(200);
  await until(() => fake.texts("1001")).toEqual(["at once", "after the kill"]);
  await expect((await makeNode({})).start()).rejects.toThrow("neither in WAYBILL_SECRET_KEY");
});
