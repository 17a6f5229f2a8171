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
