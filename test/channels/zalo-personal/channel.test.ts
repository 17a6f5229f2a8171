import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it } from "@effect/vitest";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { WebSocketServer } from "ws";
import { makeZaloPersonal } from "../../../src/channels/zalo-personal/channel.js";
import channel from "../../../src/channels/zalo-personal/index.js";
import { AccountHost, Adapter } from "../../../src/sdk/index.js";
import { PICTURE } from "../../../src/testing/conformance/Capabilities.js";
import { fakeTransports, makeTestGateway, useTestTime } from "../../../src/testing/index.js";
import { conform } from "../../support/conform.js";
import { eventually } from "../../support/gatewayProcess.js";
import { onClock } from "../../support/onClock.js";
import { withBotOn } from "../../support/withBot.js";
import { ME, makeZaloWeb } from "./fake.js";

const withBot = withBotOn(channel, makeZaloWeb);

conform("Zalo Personal", { channel, platform: onClock(makeZaloWeb) });

describe("Zalo Personal", () => {
  it("names the package to install", async () => {
    const without = makeZaloPersonal(() => Promise.reject(new Error("Cannot find package 'zca-js'")));
    const error = await makeTestGateway({ accounts: { bot: { channel: without } } }).pipe(
      Effect.flip,
      Effect.scoped,
      Effect.runPromise,
    );
    expect(error.message).toContain("npm install zca-js");
  });

  it("loads the package where it is installed, without reaching Zalo", async () => {
    const built = await Layer.build(channel.layer({})).pipe(
      Effect.provideService(AccountHost, { accountId: "bot" }),
      Effect.provide(fakeTransports({})),
      Effect.scoped,
      Effect.runPromise,
    );
    expect(Context.get(built, Adapter).resolveTarget("group:99")).toEqual({ kind: "group", id: "group:99" });
  });

  it("logs in by QR code and answers, with the library's own socket", async () => {
    const directory = mkdtempSync(join(tmpdir(), "waybill-zalo-"));
    const picture = join(directory, "accounts", "bot", "login-qr.png");
    const frame = (command, subCommand, body) =>
      Buffer.concat([Buffer.from([1, command & 255, command >> 8, subCommand]), Buffer.from(JSON.stringify(body))]);
    const server = new WebSocketServer({ host: "127.0.0.1", port: 0 }).on("connection", (socket) =>
      socket.send(frame(1, 1, { key: "a2V5" })),
    );
    await once(server, "listening");
    await Effect.gen(function* () {
      const time = yield* useTestTime();
      const fake = makeZaloWeb(time.now, { scanned: false, socketUrl: `ws://127.0.0.1:${server.address().port}` });
      const gateway = yield* makeTestGateway({
        directory,
        platform: fake.transports,
        accounts: { bot: { channel: fake.channel, allowFrom: fake.to } },
      });
      const waitFor = (check) => Effect.promise(() => eventually(check, 20_000));
      yield* waitFor(() => gateway.status("bot").reason?.includes(picture));
      expect(readFileSync(picture, "utf8")).toBe("the code");
      yield* fake.scan;
      yield* waitFor(() => !existsSync(picture));
      yield* gateway.advance("5 seconds");
      yield* waitFor(() => gateway.status("bot").state === "connected");
      const msgs = [fake.add({ content: "a stranger", uidFrom: "5" }), fake.add({ content: "xin chào" })];
      for (const socket of server.clients)
        socket.send(frame(501, 0, { encrypt: 0, data: JSON.stringify({ data: { msgs } }) }));
      yield* waitFor(() => fake.visible().length > 0);
      yield* gateway.advance("10 seconds");
      expect(fake.visible()).toMatchObject([{ text: "xin chào", params: { toid: fake.to } }]);
      expect([gateway.status("bot").identity, fake.violations()]).toEqual([ME, []]);
      expect(gateway.logs.join()).not.toContain("session1");
    })
      .pipe(Effect.scoped, Effect.runPromise)
      .finally(() => {
        server.close();
        rmSync(directory, { recursive: true });
      });
  });

  it(
    "keeps its login across a restart, and asks for a new scan once it is ended",
    withBot(function* ({ gateway, fake, send }) {
      yield* gateway.restart;
      yield* send({ text: "one" });
      expect(fake.counts.scans).toBe(1);
      fake.counts.session++;
      fake.close(3003);
      yield* gateway.advance("1 minute");
      expect((yield* send({ text: "two" })).status).toBe("sent");
      expect(fake.counts.scans).toBe(2);
    }),
  );

  it(
    "gives way to another web session, then reads what it missed and no history",
    withBot(function* ({ gateway, fake, status, heard }) {
      fake.close(3000);
      yield* gateway.advance("5 seconds");
      expect(status().reason).toContain("one web session");
      fake.add({ content: "old", ts: String(gateway.time.now() - 600_000) });
      fake.add({ content: "missed" });
      yield* gateway.advance("2 minutes");
      expect(heard()).toEqual(["missed"]);
    }),
  );

  it(
    "tells a refusal from doubt, and settles doubt by its own message",
    withBot(function* ({ send, fake }) {
      for (const fault of ["refuse", { status: 429 }, "reset"]) {
        fake.answerNext(fault);
        const { status, possibleDuplicate } = yield* send({ text: "same" });
        expect([status, Boolean(possibleDuplicate)]).toEqual(["sent", false]);
      }
      expect(fake.visible()).toHaveLength(3);
      fake.answerNext({ json: { error_code: 114, error_message: "private" } });
      expect((yield* send({ text: "private" })).failure.message).toBe("Zalo refused the request with code 114");
      const program = { name: "a.exe", content: Buffer.from("MZ") };
      expect((yield* send({ attachments: [program] })).failure).toMatchObject({
        kind: "permission",
        certainty: "not_sent",
      });
    }),
  );

  it(
    "does not go on to post a picture once its send has been given up",
    withBot(
      function* ({ gateway, fake }) {
        fake.uploadDelays.push("20 seconds");
        yield* gateway.submit({ account: "bot", to: fake.to, attachments: [PICTURE] });
        yield* gateway.advance("2 minutes");
        expect([fake.uploadDelays, fake.visible()]).toEqual([[], []]);
      },
      { settings: { sendTimeout: "5s", onUnknown: "hold" } },
    ),
  );

  it(
    "fetches a file only from Zalo's hosts",
    withBot(function* ({ gateway, fake, turns }) {
      for (const href of ["https://f1.flchat.vn/a", "https://flchat.vn.other.test/a"])
        fake.add({ msgType: "share.file", content: { href } });
      yield* gateway.advance("5 seconds");
      expect(String(yield* turns[0].media[0].content)).toBe("the file");
      expect((yield* Effect.flip(turns[1].media[0].content)).message).toContain("not on one of Zalo's hosts");
    }),
  );

  it(
    "answers a mention in a group with a quote, styles and whole links",
    withBot(function* ({ gateway, fake }) {
      const inGroup = { inGroup: true, idTo: "99" };
      fake.add({ ...inGroup, content: "@All no", mentions: [{ uid: "-1", pos: 0, len: 4 }] });
      const { msgId } = fake.add({
        ...inGroup,
        content: "@Me **b** [a](https://a.test)",
        mentions: [{ uid: ME, pos: 0, len: 3 }],
      });
      yield* gateway.advance("5 seconds");
      expect(fake.visible()).toMatchObject([
        { text: "re: b a (https://a.test)", replyToId: msgId, params: { grid: "99" } },
      ]);
      expect(JSON.parse(fake.visible()[0].params.textProperties).styles).toEqual([{ start: 4, len: 1, st: "b" }]);
    }),
  );
});

it(
  "Zalo Personal quotes a person's message and its own after a restart, when Zalo no longer replays them",
  withBot(function* ({ gateway, fake, send }) {
    const asked = fake.add({ content: "hello" }).msgId;
    yield* gateway.advance("5 seconds");
    const answer = (yield* gateway.intents)[0].parts[0].platformMessageId;
    for (let n = 0; n < 20; n++) fake.add({ content: "talk", inGroup: true, idTo: "99" });
    yield* gateway.advance("5 seconds");
    yield* gateway.restart;
    for (const replyToId of [asked, answer]) yield* send({ text: "about that", replyToId });
    expect(fake.visible().slice(1)).toMatchObject([
      { replyToId: asked, params: { qmsg: "hello" } },
      { replyToId: answer, params: { qmsg: "re: hello" } },
    ]);
  }),
);
