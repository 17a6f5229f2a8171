import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import signal from "../../../src/channels/signal/index.js";
import { ChannelCopies } from "../../../src/services/account/ChannelCopies.js";
import { Values } from "../../../src/services/ports/store/Values.js";
import { conform } from "../../support/conform.js";
import { play, startBot } from "../../support/withBot.js";
import { ALICE, GROUP, SELF, signalPlatform } from "./fake.js";

conform("Signal through a child", { channel: signal, platform: signalPlatform() });
conform("Signal through a daemon", { channel: signal, platform: signalPlatform({ daemon: "tcp://127.0.0.1" }) });

const start = (settings, options) =>
  startBot(signal, signalPlatform(), { allowFrom: [ALICE.number], ...settings }, options);
const failedFor = (code, ...results) => ({ code, message: "Failed to send message", data: { response: { results } } });

describe("Signal sends", () => {
  it.scoped("styles by UTF-16 offset, and spells out links and quotes", () =>
    Effect.gen(function* () {
      const { fake, send } = yield* start();
      yield* send({ text: "😀 **bold** [docs](https://a.example) `x`\n\n> _said_ \\*not\\*" });
      expect(fake.messages[0].params).toMatchObject({
        message: "😀 bold docs (https://a.example) x\n\n> said *not*",
        textStyle: ["3:4:BOLD", "33:1:MONOSPACE", "38:4:ITALIC"],
      });
    }),
  );

  it.scoped("keeps a caller's words out of arguments, paths and protocol lines", () =>
    Effect.gen(function* () {
      const { fake, send, texts } = yield* start();
      const text = '--help\n{"jsonrpc":"2.0","method":"unregister"}';
      const file = { name: "../a,b;c\n.txt", mimeType: "text/plain;x=,", content: Buffer.from("hi") };
      yield* send({ text, format: "plain", attachments: [file] });
      expect(texts()).toEqual([text]);
      expect(fake.calls.map(({ method }) => method)).toEqual(["subscribeReceive", "send"]);
      expect(fake.spawns).toEqual([{ program: "signal-cli", args: ["-a", SELF, "jsonRpc", "--receive-mode=manual"] }]);
      expect((yield* Effect.flip(send({ to: "--note-to-self", text })))._tag).toBe("InvalidMessage");
    }),
  );

  it.scoped("never resends a group message that reached someone, and records who missed it", () =>
    Effect.gen(function* () {
      const { fake, send } = yield* start();
      fake.answers.push({
        timestamp: 7,
        results: [{ type: "SUCCESS" }, { type: "NETWORK_FAILURE", recipientAddress: ALICE }],
      });
      const { status, parts } = yield* send({ to: `group:${GROUP}`, text: "all" });
      expect([status, fake.messages.length]).toEqual(["sent", 1]);
      expect(parts[0].raw).toEqual({ undelivered: [{ recipient: ALICE.uuid, type: "NETWORK_FAILURE" }] });
    }),
  );

  it.scoped.each([
    [failedFor(-1, { type: "NETWORK_FAILURE" }), "transient", "maybe_sent"],
    [failedFor(-1, { type: "UNREGISTERED_FAILURE" }), "not_found", "not_sent"],
    [failedFor(-4, { type: "IDENTITY_FAILURE" }), "permission", "not_sent"],
    [{ code: -1, message: "User is not a member in group: secret (x)" }, "permission", "not_sent"],
    [{ code: -1, message: "Group not found: secret" }, "not_found", "not_sent"],
    [{ code: -32603, message: "Failed to send message: secret (IOException)" }, "transient", "maybe_sent"],
  ])("classifies %j", ([answer, kind, certainty]) =>
    Effect.gen(function* () {
      const { fake, send } = yield* start({ onUnknown: "hold" });
      fake.answers.push(answer);
      const { failure } = yield* send({ text: "secret" });
      expect(failure).toMatchObject({ kind, certainty });
      expect(failure.message).not.toContain("secret");
    }),
  );

  it.scoped("waits as long as a rate limit says", () =>
    Effect.gen(function* () {
      const { fake, send } = yield* start();
      fake.answers.push(failedFor(-5, { type: "RATE_LIMIT_FAILURE", retryAfterSeconds: 90 }));
      const { status, createdAt, updatedAt } = yield* send({ text: "later" });
      expect(status).toBe("sent");
      expect(updatedAt - createdAt).toBeGreaterThanOrEqual(90_000);
    }),
  );

  it.scoped("a send that returns no id is sent, once", () =>
    Effect.gen(function* () {
      const { fake, send, texts } = yield* start();
      fake.answers.push({});
      expect((yield* send({ text: "once" })).status).toBe("sent");
      expect(texts()).toEqual(["once"]);
    }),
  );
});

describe("Signal receives", () => {
  it.scoped("answers a group only when mentioned, with a quote", () =>
    Effect.gen(function* () {
      const { gateway, fake, turns } = yield* start();
      const groupInfo = { groupId: GROUP, groupName: "Team" };
      const mentions = [
        { number: SELF, start: 0, length: 1 },
        { number: null, uuid: "bob", start: 6, length: 1 },
      ];
      fake.deliver({ dataMessage: { groupInfo, message: "chatter" } });
      fake.deliver({
        timestamp: gateway.time.now() + 5,
        dataMessage: { groupInfo, message: "\uFFFC ask \uFFFC", mentions },
      });
      yield* gateway.advance("5 seconds");
      expect(turns).toMatchObject([{ text: "ask @bob", conversation: { id: `group:${GROUP}`, label: "Team" } }]);
      expect(fake.messages.map(({ params }) => params)).toMatchObject([
        { groupId: GROUP, quoteAuthor: ALICE.uuid, quoteMessage: `@${SELF} ask @bob` },
      ]);
    }),
  );

  it.scoped("passes what is not a message for this account, and takes a resend of one that was unreadable", () =>
    Effect.gen(function* () {
      const { gateway, fake, turns, texts, reasons } = yield* start();
      const timestamp = gateway.time.now();
      fake.deliver({ dataMessage: { message: "for another" } }, "+15559999999");
      fake.deliver({
        timestamp: timestamp + 9,
        sourceUuid: "eve",
        sourceNumber: null,
        dataMessage: { message: "hi" },
      });
      fake.deliver({ dataMessage: { message: 5 } });
      fake.deliver({ timestamp });
      for (const _ of [1, 2]) fake.deliver({ timestamp, dataMessage: { message: "again" } });
      yield* gateway.advance("5 seconds");
      expect([turns.map(({ text }) => text), texts()]).toEqual([["again"], ["re: again"]]);
      expect((yield* reasons).slice(0, 2)).toEqual(["sender_not_allowed", expect.stringContaining("unreadable")]);
    }),
  );

  it.scoped("applies a second edit that comes after a restart", () =>
    Effect.gen(function* () {
      const { gateway, fake, connected } = yield* start();
      const at = gateway.time.now() + 1;
      const edit = (n, message) => ({
        timestamp: at + n,
        editMessage: { targetSentTimestamp: at + n - 1, dataMessage: { message } },
      });
      fake.deliver({ timestamp: at, dataMessage: { message: "first" } });
      fake.deliver(edit(1, "second"));
      yield* Effect.all([gateway.advance("1 second"), gateway.restart, connected]);
      fake.deliver(edit(2, "third"));
      yield* gateway.advance("1 second");
      expect((yield* gateway.inbox)[0].message.text).toBe("third");
    }),
  );

  it.scoped("reads an attachment, but not one that would break the connection", () =>
    Effect.gen(function* () {
      const { gateway, fake, turns } = yield* start();
      fake.files.small = Buffer.from("bytes");
      fake.deliver({
        dataMessage: {
          message: null,
          attachments: [
            { id: "small", size: 5 },
            { id: "big", size: 5e7 },
          ],
        },
      });
      yield* gateway.until(() => turns.length > 0);
      expect(String(yield* turns[0].media[0].content)).toBe("bytes");
      expect((yield* Effect.flip(turns[0].media[1].content)).message).toContain("12 MB");
    }),
  );

  it.scoped("reads an attachment of any size from signal-cli's folder, and nothing outside it", () =>
    Effect.gen(function* () {
      const configDir = mkdtempSync(join(tmpdir(), "signal-"));
      yield* Effect.addFinalizer(() => Effect.sync(() => rmSync(configDir, { recursive: true })));
      mkdirSync(join(configDir, "attachments"));
      writeFileSync(join(configDir, "attachments", "big.bin"), Buffer.alloc(13e6));
      writeFileSync(join(configDir, "keys"), "secret");
      const { gateway, fake, turns } = yield* start({ configDir });
      const attachments = [{ id: "big.bin", size: 13e6 }, { id: "../keys" }];
      fake.deliver({ dataMessage: { message: null, attachments } });
      yield* gateway.until(() => turns.length > 0);
      expect((yield* turns[0].media[0].content).length).toBe(13e6);
      yield* Effect.flip(turns[0].media[1].content);
      expect(fake.calls.map(({ method }) => method)).not.toContain("getAttachment");
    }),
  );
});

it.scoped("Signal lists for deletion the files of messages that were stored before their folder was known", () =>
  Effect.gen(function* () {
    const { gateway, fake, account } = yield* start({ daemon: "tcp://127.0.0.1" });
    fake.deliver({ dataMessage: { attachments: [{ id: "old.png", contentType: "image/png" }] } });
    yield* gateway.advance("5 seconds");
    yield* gateway.stop;
    yield* gateway.start({
      accounts: { bot: { ...account, configDir: "/signal" } },
      agents: { main: { run: () => play() } },
    });
    yield* gateway.advance("5 seconds");
    const listed = yield* gateway.run(Effect.flatMap(Values, (values) => ChannelCopies.list(values, 10)));
    expect(listed[0].value).toMatchObject({ path: "/signal/attachments/old.png", people: [ALICE.uuid, ALICE.number] });
  }),
);

describe("signal-cli as a child", () => {
  it.scoped.each([
    ["dies", (peer) => peer.exit(1)],
    ["prints rubbish", (peer) => Array.from({ length: 20 }, () => peer.print("\0{oops"))],
  ])("is restarted when it %s, and what it had handed over is kept", ([, breakIt]) =>
    Effect.gen(function* () {
      const { gateway, fake, texts } = yield* start();
      fake.peer.print("a stray line");
      yield* fake.say("last words");
      breakIt(fake.peer);
      yield* gateway.advance("10 seconds");
      expect([fake.spawns.length, texts()]).toEqual([2, ["re: last words"]]);
    }),
  );

  it.scoped("names what to install", () =>
    Effect.gen(function* () {
      const { gateway } = yield* start({ program: "/nowhere/signal-cli" }, { connects: false });
      expect(gateway.status("bot").reason).toMatch(/not found.*github\.com\/AsamK\/signal-cli/);
    }),
  );

  it.scoped("parks an account that is not registered", () =>
    Effect.gen(function* () {
      const { gateway, fake } = yield* start();
      fake.stderr = `User ${SELF} is not registered.\n`;
      fake.peer.exit(1);
      yield* gateway.advance("10 seconds");
      expect(gateway.status("bot")).toMatchObject({
        state: "parked",
        reason: expect.stringContaining("signal-cli link"),
      });
    }),
  );
});
