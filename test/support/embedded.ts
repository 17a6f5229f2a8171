// A gateway in this process, through the Promise API, on a real port and a real store.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { createGateway } from "../../src/index.js";
import { makeQaRoom, qaChannel } from "../../src/testing/index.js";

export const TOKEN = "a-token-for-tests";

/** Its one account, `local`, lives in `room`. Each `open` is a new gateway on the same data. `onEnd` takes the clean-up. */
export const makeEmbedded = ({ account = {}, ...options } = {}, onEnd = onTestFinished) => {
  const data = mkdtempSync(join(tmpdir(), "waybill-"));
  const room = makeQaRoom();
  const opened = [];
  onEnd(async () => {
    for (const gateway of opened) await gateway.close();
    rmSync(data, { recursive: true, force: true });
  });
  const open = async (changes = {}) => {
    const gateway = await createGateway({
      data,
      http: { port: 0, token: TOKEN },
      log: { level: "error" },
      accounts: { local: { channel: qaChannel(room), dm: "open", ...account } },
      ...options,
      ...changes,
    });
    opened.push(gateway);
    /** A body makes it a POST, and a plain object goes as JSON. */
    const request = async (path, body = undefined, { headers, ...init } = {}) => {
      const response = await fetch(gateway.url + path, {
        method: body === undefined ? "GET" : "POST",
        headers: { authorization: `Bearer ${TOKEN}`, ...headers },
        body: body?.constructor === Object ? JSON.stringify(body) : body,
        duplex: "half",
        ...init,
      });
      const isJson = response.headers.get("content-type")?.includes("json");
      return { status: response.status, body: await (isJson ? response.json() : response.text()) };
    };
    return { ...gateway, request };
  };
  return { data, room, open };
};
