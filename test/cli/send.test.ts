import { spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text as textOf } from "node:stream/consumers";
import { expect, it } from "vitest";
import { ALICE } from "../channels/telegram/fake.js";
import { saidIn, serveTelegram } from "../executable/support.js";
import { EXECUTABLE, eventually, makeInstallation } from "../support/gatewayProcess.js";

const TO = ["send", "--to", "you"];
const stopped = (code, cause) => ({ code, stderr: expect.stringContaining(cause) });

it("sends words, or standard input however it was saved", async () => {
  const { start, cli } = makeInstallation();
  const gateway = await start();
  const text = "Café 😀\n*two*";
  const inputs = {
    crlf: `\uFEFF${text.replace("\n", "\r\n")}\r\n`,
    cr: `${text.replace("\n", "\r")}\r \r\r`,
    utf16: Buffer.from(`\uFEFF${text}\r\n`, "utf16le"),
  };
  const results = await Promise.all([
    cli(["send", "-w", "--plain", "-t", "-0012345678901234567890", "--", "-5", "degrees"]),
    ...Object.entries(inputs).map(([to, input]) => cli(["send", "--wait", "--plain", "--to", to], input)),
  ]);
  for (const result of results)
    expect(result).toEqual({ code: 0, stdout: expect.stringMatching(/^\S+ sent \d\n$/), stderr: "" });
  const said = Object.fromEntries((await saidIn(gateway, "local")).map((each) => [each.conversation, each.text]));
  expect(said).toEqual({ "-0012345678901234567890": "-5 degrees", crlf: text, cr: text, utf16: text });
});

it("takes the other fields of a message as JSON", async () => {
  const { cli } = makeInstallation();
  const buttons = [{ label: "Open", url: "https://example.org" }];
  const { stdout } = await cli([...TO, "--json", "--buttons", JSON.stringify(buttons), "Hello"]);
  const shown = await cli(["intents", "show", JSON.parse(stdout).id, "--bodies", "--json"]);
  expect(JSON.parse(shown.stdout).body).toMatchObject({ buttons });
  const alone = await cli([...TO, "--json", "--card", '{"title": "Order 7"}'], "the next line of a shell loop");
  const card = await cli(["intents", "show", JSON.parse(alone.stdout).id, "--bodies", "--json"]);
  expect(JSON.parse(card.stdout).body).toMatchObject({ text: "", card: { title: "Order 7" } });
  const fallback = JSON.stringify([{ account: "local", to: "other", after: "2m" }]);
  const chained = await cli([...TO, "--json", "--fallback", fallback, "--metadata", '{"order": 7}', "Hello"]);
  expect(JSON.parse(chained.stdout)).toMatchObject({ metadata: { order: 7 }, chain: { steps: [{}, {}] } });
});

it("sends files and quotes, and with --wait exits with 1 on a failure", async () => {
  const { fake, account } = await serveTelegram();
  const { start, cli, folder } = makeInstallation({ accounts: { bot: account, local: { channel: "qa" } } });
  await start();
  const bytes = Buffer.from(Array.from({ length: 70_000 }, (_, index) => index % 251));
  writeFileSync(join(folder, "résumé 報告.pdf"), bytes);
  writeFileSync(join(folder, "a.png"), "png");
  const toAlice = ["send", "--account", "bot", "--to", String(ALICE.id), "--wait"];
  const sent = await cli([...toAlice, "--json", "--silent", "-f", "résumé 報告.pdf", "-f", "a.png", "-"], "**Both**");
  expect(JSON.parse(sent.stdout)).toMatchObject({ outcome: "sent", receipt: { platformMessageIds: ["1", "2"] } });
  await cli([...toAlice, "--reply-to", "2", "That one"]);
  const [document, photo, quoting] = fake.visible(ALICE.id);
  expect(document).toMatchObject({ text: "Both", silent: true, media: { field: "document" } });
  expect([document.media.file.name, photo.media.field, quoting.replyTo]).toEqual(["résumé 報告.pdf", "photo", 2]);
  expect(bytes.equals(Buffer.from(await document.media.file.arrayBuffer()))).toBe(true);

  fake.chat(ALICE.id).blocked = true;
  expect(await cli([...toAlice, "Hello"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("failed permission"),
  });
  expect(await cli([...TO, "Hello"])).toMatchObject(stopped(2, "Give --account: one of bot, local"));
});

it("stores a message while the gateway is down, and a repeat of its key sends nothing once it is up", async () => {
  const { start, cli, folder } = makeInstallation();
  writeFileSync(join(folder, "notes"), "no extension");
  writeFileSync(join(folder, 'a "b".txt'), "quotes");
  const keyed = [...TO, "--idempotency-key", "k", "-f", "notes", "-f", 'a "b".txt', "First"];
  await (await start()).kill();
  expect(await cli(keyed)).toMatchObject(stopped(0, "is sent when one starts"));
  expect(await cli([...TO, "--wait", "Second"])).toMatchObject(stopped(3, "No gateway is running"));

  const gateway = await start();
  expect(await cli([...keyed, "--wait"])).toMatchObject({ code: 0, stderr: "" });
  expect(await cli([...keyed, "again"])).toMatchObject(stopped(1, "used for other content"));
  await cli([...TO, "--wait", "Third"]);
  const said = (await saidIn(gateway, "local")).map(({ text, file }) => file?.name ?? text);
  expect(said).toEqual(["First", "notes", 'a "b".txt', "Second", "Third"]);
});

it.each(
  [
    [["-a", "locl", "Hi"], "", 4, "locl"],
    [[], "", 2, "nothing"],
    [[""], "the rest of a loop's input", 2, "is empty"],
    [["--to", "other", "Hi"], "", 2, "--to is given twice"],
    [[], Buffer.from("café", "latin1"), 2, "it is not text in UTF-8"],
    [[], Buffer.alloc(3_000_000, "a"), 2, "larger than 2 MiB"],
    [["-f", "absent.txt"], "", 2, "absent.txt cannot be attached"],
    [["-f", "."], "", 2, "it is not a file"],
    [["--expires-in", "5", "Hi"], "", 2, "with its unit"],
    [["--text", "Hi", "Hi"], "", 2, "Give the text once"],
  ].map(([args, input, code, cause]) => ({ args, input, code, cause })),
)("refuses with $cause", async ({ args, input, code, cause }) => {
  expect(await makeInstallation().cli([...TO, ...args], input)).toMatchObject({ ...stopped(code, cause), stdout: "" });
});

it("says that a send goes on when its wait is interrupted", async () => {
  const { start, folder } = makeInstallation();
  const gateway = await start();
  const fault = { answer: { kind: "rate_limit", certainty: "not_sent", message: "Slow down", retryAfterMs: 60_000 } };
  await gateway.request("/hooks/local", { fault });
  const child = spawn(process.execPath, [EXECUTABLE, ...TO, "--wait", "start"], { cwd: folder });
  await eventually(async () => (await gateway.request("/v1/intents?status=pending")).body.items[0]);
  child.kill("SIGINT");
  const [stderr, [code]] = await Promise.all([textOf(child.stderr), once(child, "close")]);
  expect({ code, stderr }).toEqual(stopped(130, "is stored"));
});

it.runIf(process.getuid?.() === 0)("writes nothing as root in another user's data", async () => {
  const { cli, folder } = makeInstallation();
  const data = join(folder, ".waybill");
  mkdirSync(data);
  chownSync(data, 1234, 1234);
  expect(await cli([...TO, "Hello"])).toMatchObject(stopped(3, "sudo -u '#1234'"));
  expect(readdirSync(data)).toEqual([]);
});

it("does not store a message in a folder that has no gateway", async () => {
  const { cli, file, folder } = makeInstallation();
  rmSync(file);
  expect(await cli([...TO, "Hello"])).toMatchObject(stopped(2, "give --config"));
  expect(existsSync(join(folder, ".waybill"))).toBe(false);
});
