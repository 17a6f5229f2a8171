// Beyond the first hundred, an account makes its queues when it is first used.
import { expect, it } from "vitest";
import { makeQaRoom, qaChannel } from "../../src/testing/index.js";
import { makeEmbedded } from "../support/embedded.js";
import { startTelegram, until } from "./support.js";

it("treats an account that has been idle since the start like any other", async () => {
  const [{ fake, config, say }, room] = [await startTelegram(), makeQaRoom()];
  const others = Array.from({ length: 140 }, (_, n) => [`other${n}`, { channel: qaChannel(makeQaRoom()) }]);
  const names = ["sends", "unstored", "paused", "backlog"];
  const { open } = makeEmbedded({
    accounts: {
      ...Object.fromEntries([...others, ...names.map((name) => [name, { channel: qaChannel(room) }])]),
      hooked: config,
      registers: { ...config, webhookUrl: "https://gateway.test/hooks/registers" },
      refused: { ...config, token: "1:wrong" },
    },
  });
  const gateway = await open();
  const notConnected = () =>
    gateway.accounts().flatMap(({ id, state }) => (state === "connected" ? [] : `${id} ${state}`));
  await until(notConnected).toEqual(["refused parked"]);

  await say(`${gateway.url}/hooks/hooked`, "one");
  await say(`${gateway.url}/hooks/registers`, "two");
  await until(() => fake.texts("1001").toSorted()).toEqual(["one", "two"]);
  expect((await gateway.send({ account: "sends", to: "ann", text: "a" })).status).toBe("sent");
  expect((await gateway.send({ account: "unstored", to: "ann", text: "b", durability: "disabled" })).status).toBe(
    "sent",
  );
  await gateway.admin.pauseAccount({ id: "paused" });
  await until(notConnected).toEqual(["paused paused", "refused parked"]);

  await gateway.submit({ account: "backlog", to: "ann", text: "c", sendAt: Date.now() + 1000 });
  await gateway.close();
  await open();
  await until(() => room.texts("ann")).toEqual(["a", "b", "c"]);
});

it("leaves stored accounts idle after a start until something names them, but not those that poll", async () => {
  const { fake, config, say } = await startTelegram();
  const { open } = makeEmbedded({ accounts: {} });
  const first = await open();
  await Promise.all(Array.from({ length: 100 }, (_, n) => first.admin.putAccount({ id: `a${n}`, channel: "web" })));
  for (const id of ["hooked", "backlog", "removed", "unused"]) await first.admin.putAccount({ id, ...config });
  await first.admin.putAccount({ id: "polls", ...(await startTelegram()).config, mode: "polling" });
  await first.submit({ account: "backlog", to: "1001", text: "waited", sendAt: Date.now() + 1000 });
  await first.close();

  const gateway = await open();
  const stateOf = async (id) => (await gateway.admin.getAccount({ id })).state;
  expect(await stateOf("hooked")).toBe("idle");
  await say(`${gateway.url}/hooks/hooked`, "hello");
  await gateway.admin.removeAccount({ id: "removed" });
  await until(() => fake.texts("1001").toSorted()).toEqual(["hello", "waited"]);
  await until(() => Promise.all(["hooked", "polls", "unused"].map(stateOf))).toEqual([
    "connected",
    "connected",
    "idle",
  ]);
  expect((await gateway.admin.getStatus()).problems).toEqual([]);
});
