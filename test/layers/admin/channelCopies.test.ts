// Erasure and retention reach what a channel keeps outside the records.
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { expect, it } from "vitest";
import { ALICE, GROUP, linkedPlatform } from "../../channels/whatsapp/linkedFake.js";
import { makeEmbedded } from "../../support/embedded.js";
import { eventually } from "../../support/gatewayProcess.js";

/** Stands in for signal-cli: it answers every call, and reports these envelopes once subscribed. */
const signalCli = (envelopes) => `#!${process.execPath}
const print = (fields) => console.log(JSON.stringify({ jsonrpc: "2.0", ...fields }));
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  print({ id, result: { timestamp: Date.now(), results: [] } });
  if (method === "subscribeReceive")
    for (const envelope of ${JSON.stringify(envelopes)}) print({ method: "receive", params: { envelope } });
});`;

it("deletes the files that signal-cli saved for a person, for finished events, and for a removed account", async () => {
  const { open, data } = makeEmbedded();
  const folder = join(data, "attachments-of-signal", "attachments");
  mkdirSync(folder, { recursive: true });
  const file = (id) => {
    writeFileSync(join(folder, id), "PRIVATE");
    return { id, contentType: "image/png" };
  };
  file("ada.png.preview");
  file("not ours.png");
  writeFileSync(join(folder, "..", "keys"), "secret");
  const from = (name, digit, fields) => ({
    sourceUuid: `0a0a0a0a-1111-4222-8333-44444444444${digit}`,
    sourceNumber: `+1555000000${digit}`,
    sourceName: name,
    timestamp: Date.now(),
    ...fields,
  });
  const quote = { id: 1, authorNumber: "+15550000002", attachments: [{ thumbnail: file("ada-quoted.png") }] };
  const envelopes = [
    from("Ada", 2, { dataMessage: { attachments: [file("ada.png"), { id: "../keys", contentType: "a/b" }] } }),
    from("Bob", 3, { dataMessage: { attachments: [file("bob.мой файл")], quote } }),
    from("Stranger", 4, { dataMessage: { message: "hi", previews: [{ image: file("stranger.png") }] } }),
    from("Storyteller", 5, { storyMessage: { fileAttachment: file("story.png") } }),
  ];
  const program = join(data, "signal-cli.cjs");
  writeFileSync(program, signalCli(envelopes), { mode: 0o700 });
  const allowFrom = ["+15550000002", "+15550000003"];
  const signal = { channel: "signal", number: "+15550000001", program, configDir: join(folder, ".."), allowFrom };
  const gateway = await open({ accounts: { signal }, agents: { main: () => new Promise(() => {}) } });
  await eventually(async () => (await gateway.admin.listInbox({ account: "signal" })).items.length === 4);
  const left = () => readdirSync(folder).sort();

  await gateway.admin.erase({ account: "signal", sender: "+15550000002" });
  await gateway.admin.erase({ account: "signal", sender: "+15550000004" });
  expect(left()).toEqual(["bob.мой файл", "not ours.png", "story.png"]);
  // Bob's turn is still running.
  await gateway.admin.prune({ olderThan: 0 });
  expect(left()).toEqual(["bob.мой файл", "not ours.png"]);
  const [running] = (await gateway.admin.listInbox({ status: "running" })).items;
  await gateway.admin.pauseAccount({ id: "signal" });
  await gateway.admin.cancelInboxEvent({ id: running.id });
  await gateway.close();

  await (await open()).admin.erase({ account: "signal", all: true });
  expect([left(), readdirSync(join(folder, "..")).sort()]).toEqual([["not ours.png"], ["attachments", "keys"]]);
});

it("deletes linked WhatsApp's copies of a person's answers in a group, and the others with their sends", async () => {
  const fake = Effect.runSync(linkedPlatform());
  const phone = { channel: fake.channel, mode: "linked", groups: "open", requireMention: false };
  const gateway = await makeEmbedded({ accounts: { phone }, agents: { main: ({ text }) => `re: ${text}` } }).open();
  await eventually(fake.live);
  for (const participant of [ALICE.jid, "15550000003@s.whatsapp.net"]) {
    const before = fake.sent.length;
    fake.deliver({ conversation: "hello" }, { remoteJid: GROUP, participant });
    await eventually(() => fake.sent.length > before);
  }
  const kept = () => Promise.all(fake.sent.map(({ id }) => fake.live().config.getMessage({ id }).then(Boolean)));
  await eventually(async () => (await gateway.admin.listIntents({ status: "sent" })).items.length === 2);
  expect(await kept()).toEqual([true, true]);
  await gateway.admin.erase({ account: "phone", sender: `+${ALICE.number}` });
  expect(await kept()).toEqual([false, true]);
  await gateway.admin.prune({ olderThan: 0 });
  expect(await kept()).toEqual([false, false]);
});

it("the local chat serves a file that the bot sent, until retention deletes it", async () => {
  const gateway = await makeEmbedded({ accounts: { local: { channel: "qa" } } }).open();
  const attachments = [{ name: "a.txt", content: btoa("the bytes") }];
  await gateway.request("/v1/messages?wait=true", { account: "local", to: "you", attachments });
  const [{ files }] = (await gateway.request("/hooks/local?visitor=you")).body.messages;
  const download = () => gateway.request(`/hooks/local?visitor=you&file=${files[0].id}`);
  expect((await download()).body).toBe("the bytes");
  await gateway.admin.prune({ olderThan: 0 });
  expect((await download()).body).not.toBe("the bytes");
});
