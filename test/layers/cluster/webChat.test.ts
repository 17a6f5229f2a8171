import { expect, it, onTestFinished } from "vitest";
import { eventually, makeInstallation } from "../../support/gatewayProcess.js";
import { freePort, hasPostgres, startPostgres } from "../../support/postgres.js";

const VISITOR = { authorization: `Bearer ${"v".repeat(32)}` };

it.runIf(hasPostgres)(
  "a web chat is live on any node, and has each message once after its node is killed",
  async () => {
    const postgres = await startPostgres();
    onTestFinished(postgres.remove);
    const start = async () => {
      const port = await freePort();
      const accounts = { site: { channel: "web", dm: "open" } };
      const http = { port: 0, token: "one-token-for-all" };
      const gateway = await makeInstallation({ database: postgres.url, cluster: { port }, http, accounts }).start();
      return Object.assign(gateway, { address: `127.0.0.1:${port}` });
    };
    const nodes = [await start(), await start()];
    const owner = await eventually(async () => {
      const [{ state, node }] = (await nodes[0].request("/v1/status")).body.accounts;
      return state === "connected" && nodes.find(({ address }) => address === node);
    });
    const other = nodes.find((node) => node !== owner);
    const post = (node, text) => node.request("/hooks/site", { id: text, text }, { headers: VISITOR });

    const { body } = await fetch(`${other.url}/hooks/site`, { headers: { ...VISITOR, accept: "text/event-stream" } });
    let heard = "";
    const sink = new WritableStream({
      write: (bytes) => {
        heard += Buffer.from(bytes);
      },
    });
    body.pipeTo(sink).catch(() => {});
    await post(owner, "first");
    // Sooner than the stream's own poll, so the other node was told.
    await eventually(() => heard.includes('"from":"bot"'), 20_000);

    const texts = ["a", "b", "c", "d", "e", "f"];
    const posting = texts.map((text, index) => post(nodes[index % 2], text).catch(() => {}));
    await Promise.race(posting);
    await owner.kill();
    await Promise.all(posting);
    for (const text of texts) await eventually(async () => (await post(other, text)).status === 200);
    const said = async (who) => {
      const { messages } = (await other.request("/hooks/site", undefined, { headers: VISITOR })).body;
      return messages.flatMap(({ from, text }) => (from === who ? text : [])).sort();
    };
    await eventually(async () => (await said("bot")).length > texts.length, 45_000);
    expect([await said("visitor"), await said("bot")]).toEqual([1, 2].map(() => [...texts, "first"]));
  },
);
