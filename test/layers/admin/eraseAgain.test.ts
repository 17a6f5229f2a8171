import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, it } from "vitest";
import { makeEmbedded } from "../../support/embedded.js";
import { eventually } from "../../support/gatewayProcess.js";

const CHAT = { channel: "qa", groups: "open", requireMention: false, live: "off" };

it("erases, when it is run again, what a turn stored just before a crash cut the erasure short", async () => {
  const { open, data } = makeEmbedded({ accounts: { local: CHAT }, agents: { main: () => "ADAANSWER" } });
  const first = await open();
  await first.request("/hooks/local", { sender: "ada-id", conversation: "team", text: "Hello" });
  await eventually(async () => (await first.admin.listIntents({ to: "team", status: "sent" })).items.length);
  await first.close();
  // The event is emptied, and its answer is still there.
  const store = new Sqlite(join(data, "waybill.db"));
  const emptied = `json_set(json_remove(state, '$.message', '$.intentIds', '$.messageId'), '$.reason', 'erased')`;
  store.exec(`UPDATE inbox SET conversation = '', state = ${emptied}`).close();
  const gateway = await open();
  await gateway.admin.erase({ account: "local", sender: "ada-id" });
  expect((await gateway.admin.listIntents({ to: "team" })).items).toEqual([]);
});
