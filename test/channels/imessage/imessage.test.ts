import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as fc from "effect/FastCheck";
import imessage from "../../../src/channels/imessage/index.js";
import { AppleMessages, maybeSent } from "../../../src/sdk/index.js";
import { faultAt } from "../../../src/testing/index.js";
import { conform } from "../../support/conform.js";
import { play, startBot } from "../../support/withBot.js";
import { ALICE, GROUP, imsgPlatform, OWN_HANDLE, SMS } from "./fake.js";

conform("iMessage", { channel: imessage, platform: imsgPlatform });

const start = (settings, fake = imsgPlatform, options = {}) =>
  startBot(imessage, fake, { allowFrom: [ALICE], ...settings }, options);

describe("iMessage echoes", () => {
  it.scoped("a reflection that outruns its receipt starts no turn, and a person's same words do", () =>
    Effect.gen(function* () {
      const { gateway, fake, turns } = yield* start();
      fake.afterSend = (text) => fake.insert({ text });
      yield* fake.say("hello");
      yield* gateway.advance("5 seconds");
      expect(turns).toHaveLength(1);
      yield* fake.say("re: hello");
      yield* gateway.advance("5 minutes");
      expect(turns.map(({ text }) => text)).toEqual(["hello", "re: hello"]);
    }),
  );

  it.scoped("a durable send's reflection is still known after a restart", () =>
    Effect.gen(function* () {
      const { gateway, fake, turns, send, reasons } = yield* start();
      yield* send({ text: "**Reminder**" });
      yield* gateway.crash;
      fake.insert({ text: "Reminder" });
      yield* gateway.time.leap("10 minutes");
      yield* gateway.start();
      yield* gateway.advance("5 seconds");
      expect([turns, yield* reasons]).toEqual([[], ["self_echo", "self_echo"]]);
    }),
  );

  it.scoped("where nothing is reflected, a person may repeat the account's words", () =>
    Effect.gen(function* () {
      const { gateway, fake, turns, send } = yield* start();
      yield* send({ text: "ok" });
      yield* gateway.advance("15 seconds");
      yield* fake.say("ok");
      yield* gateway.advance("1 second");
      expect(turns).toHaveLength(1);
    }),
  );
});

describe("iMessage lookup", () => {
  it.scoped.each([true, false])("tells a lost send from the same words just before (ids: %s)", (givesIds) =>
    Effect.gen(function* () {
      const { gateway, fake, send, texts } = yield* start();
      fake.givesIds = givesIds;
      yield* send({ text: "ok" });
      gateway.inject(faultAt({ at: "send" }, maybeSent("lost on the way")));
      yield* send({ text: "ok" });
      expect(texts()).toEqual(["ok", "ok"]);
    }),
  );

  it.scoped("finds a message that left just before imsg died", () =>
    Effect.gen(function* () {
      const { fake, send, texts } = yield* start();
      fake.afterSend = () => fake.peer.exit(1);
      const { status, parts, possibleDuplicate } = yield* send({ text: "once" });
      expect([status, parts[0].platformMessageId, possibleDuplicate, texts()]).toEqual([
        "sent",
        "GUID-1",
        undefined,
        ["once"],
      ]);
    }),
  );
});

describe("iMessage rows", () => {
  it.scoped("start nothing from before the first connection, and are read again from a rebuilt database", () =>
    Effect.gen(function* () {
      const used = Effect.tap(imsgPlatform, (fake) => ["a", "b", "c"].map((text) => fake.insert({ text })));
      const { gateway, fake, turns } = yield* start({}, used);
      fake.rows.length = 1;
      yield* gateway.restart;
      yield* gateway.advance("1 second");
      yield* fake.say("new");
      yield* gateway.advance("1 second");
      expect(turns.map(({ text }) => text)).toEqual(["new"]);
    }),
  );

  it.scoped("resume after the watch fails, past an unreadable one", () =>
    Effect.gen(function* () {
      const { gateway, fake, turns, reasons } = yield* start();
      fake.peer.notify("error", { subscription: 1, error: { message: "database is locked" } });
      fake.peer = undefined;
      fake.insert({ text: 5 });
      yield* fake.say("after");
      yield* gateway.advance("5 seconds");
      expect([turns.length, (yield* reasons)[0]]).toEqual([1, expect.stringContaining("unreadable")]);
    }),
  );

  it.scoped("in a group need a name or a reply, and are answered there", () =>
    Effect.gen(function* () {
      const { gateway, fake, turns } = yield* start({ mentionNames: ["Way.b"] });
      const reply = { thread_originator_guid: "X", reply_to_text: "earlier", reply_to_sender: OWN_HANDLE };
      for (const row of [{ text: "wayxb or Way.bill" }, { text: "hey way.b!" }, { text: "and?", ...reply }]) {
        fake.insert({ chat_guid: GROUP, ...row });
      }
      yield* gateway.advance("5 seconds");
      expect(turns.map(({ text }) => text)).toEqual(["hey way.b!", "and?"]);
      expect(fake.visible().map(({ chat_guid }) => chat_guid)).toEqual([GROUP, GROUP]);
    }),
  );

  it.scoped.each([false, true])("by SMS are answered, by SMS, only if allowSms is on (%s)", (allowSms) =>
    Effect.gen(function* () {
      const { gateway, fake } = yield* start({ allowSms });
      fake.insert({ chat_guid: SMS, text: "trust me" });
      yield* gateway.advance("5 seconds");
      expect(fake.visible().map(({ chat_guid }) => chat_guid)).toEqual(allowSms ? [SMS] : []);
    }),
  );
});

describe("iMessage files and faults", () => {
  it.scoped("a file is staged under a harmless name, and removed", () =>
    Effect.gen(function* () {
      const { fake, send } = yield* start();
      yield* send({ attachments: [{ name: '../../"x".txt', content: Buffer.from("bytes") }] });
      const [{ original_path: path, bytes }] = fake.rows[0].attachments;
      expect([basename(path), String(bytes), existsSync(dirname(path))]).toEqual(["_x_.txt", "bytes", false]);
    }),
  );

  it.scoped("a file is read only from the folder of Messages", () =>
    Effect.gen(function* () {
      const folder = mkdtempSync(join(tmpdir(), "messages-"));
      yield* Effect.addFinalizer(() => Effect.sync(() => rmSync(folder, { recursive: true })));
      writeFileSync(join(folder, "photo"), "bytes");
      const { gateway, fake, turns } = yield* start({ chatDb: join(folder, "chat.db") });
      const paths = [join(folder, "photo"), new URL(import.meta.url).pathname];
      fake.insert({ text: "\uFFFC", attachments: paths.map((original_path) => ({ original_path })) });
      yield* gateway.until(() => turns.length > 0);
      expect(String(yield* turns[0].media[0].content)).toBe("bytes");
      expect((yield* Effect.flip(turns[0].media[1].content)).message).toContain("outside");
    }),
  );

  it("no name or address can leave its path segment or its AppleScript string", () => {
    const text = fc.array(
      fc.oneof(fc.string(), fc.constantFrom("iMessage;-;", "any;+;", "a@b.co", "..", "/", '"', "\n")),
    );
    const check = (pieces) => {
      const name = pieces.join("");
      expect(AppleMessages.fileName({ kind: "file", name })).toMatch(/^[^./\\"$`\s-][^/\\"$`\n]*$/);
      expect(AppleMessages.resolveTarget(name).id ?? "").not.toMatch(/["\\$`\s]/);
    };
    fc.assert(fc.property(text, check), { seed: 1, numRuns: 500 });
  });

  it.scoped("a missing program or permission is named", () =>
    Effect.gen(function* () {
      expect(
        (yield* start({ program: "nowhere" }, imsgPlatform, { connects: false })).gateway.status("bot").reason,
      ).toContain("brew install");
      const denied = yield* start(
        {},
        Effect.map(imsgPlatform, (fake) => Object.assign(fake, { denied: true })),
        { connects: false },
      );
      expect(denied.gateway.status("bot").reason).toContain("Full Disk Access");
      const { fake, send } = yield* start();
      fake.answers.push({ code: -32603, data: "Not authorized to send Apple events to Messages. (-1743)" });
      expect((yield* send({ text: "hi" })).failure).toMatchObject({ kind: "permission", certainty: "not_sent" });
    }),
  );
});

describe("imsg's limits and errors", () => {
  it.scoped("a subscription that overflows is taken up where it ended", () =>
    Effect.gen(function* () {
      const { gateway, fake, heard } = yield* start({ queue: "queue" });
      fake.overflowAfter = 1;
      for (const text of ["one", "two", "three"]) fake.insert({ text });
      yield* gateway.advance("10 seconds");
      expect(heard()).toEqual(["one", "two", "three"]);
    }),
  );

  it.scoped.each([
    [-32603, "not_started"],
    [-32004, "still_in_flight"],
  ])("a send refused with %j is retried, and is no duplicate", ([code, disposition]) =>
    Effect.gen(function* () {
      const { fake, send, texts } = yield* start();
      fake.answers.push({ code, message: "Failed", data: { disposition, detail: "No." } });
      const sent = yield* send({ text: "once" });
      expect([sent.status, Boolean(sent.possibleDuplicate), texts()]).toEqual(["sent", false, ["once"]]);
    }),
  );

  it.scoped("with an imsg that cannot tell an SMS, messages wait for a newer one", () =>
    Effect.gen(function* () {
      const { gateway, fake, heard, status } = yield* start();
      fake.isOld = true;
      fake.insert({ text: "who am I?", chat_guid: `any;-;${ALICE}` });
      yield* gateway.until(() => /update it, or set allowSms/.test(status().reason ?? ""));
      expect(heard()).toEqual([]);
      fake.isOld = false;
      yield* gateway.until(() => heard().length === 1, "10 minutes");
    }),
  );

  it.scoped("an email address in allowFrom or a route may be in any case, also after a reload", () =>
    Effect.gen(function* () {
      const { gateway, fake, account, heard, reasons } = yield* start({ allowFrom: ["Ada@Example.com"] });
      const say = (sender) => fake.insert({ sender, text: sender, chat_guid: `iMessage;-;${sender}` });
      say("ada@example.com");
      yield* gateway.advance("5 seconds");
      expect(heard()).toEqual(["ada@example.com"]);
      yield* gateway.reload({
        accounts: { bot: { ...account, allowFrom: ["BOB@example.com"] } },
        routes: [{ sender: "Bob@Example.com", agent: "other" }],
        agents: { main: { run: () => play() }, other: { run: () => play("routed") } },
      });
      say("bob@example.com");
      yield* gateway.advance("5 seconds");
      expect([fake.visible().at(-1).text, yield* reasons]).toEqual([
        "routed",
        expect.not.arrayContaining(["sender_not_allowed"]),
      ]);
    }),
  );

  it.scoped("an SMS in a chat of macOS 26 starts nothing", () =>
    Effect.gen(function* () {
      const { gateway, fake, heard } = yield* start();
      fake.services = { forged: "SMS", unknown: null };
      for (const guid of ["forged", "unknown", "real"]) fake.insert({ guid, text: guid, chat_guid: `any;-;${ALICE}` });
      yield* gateway.advance("5 seconds");
      expect(heard()).toEqual(["real"]);
    }),
  );
});
