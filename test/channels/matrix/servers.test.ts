// The built executable against a homeserver on loopback: always our fake, and Synapse when asked for.
import { once } from "node:events";
import { cpSync, mkdirSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { EXECUTABLE, eventually, makeInstallation } from "../../support/gatewayProcess.js";
import { SYNAPSE_PYTHON, startFake, startProxy, startSynapse } from "./homeservers.js";
import { person, register } from "./person.js";

const ENCRYPTED = [{ type: "m.room.encryption", state_key: "", content: { algorithm: "m.megolm.v1.aes-sha2" } }];
const bodies = (messages) => messages.map(({ body }) => body);

/** Echoes words, returns a file in capitals, and leaves its answer to "stream" open until `finish`. */
const startAgent = async () => {
  const agent = { url: "", finish: (_rest) => {} };
  const server = createServer(async (request, response) => {
    const { text, media } = await json(request);
    if (text === "stream") {
      const emit = (event) => response.write(`data: ${JSON.stringify({ messageId: "m", ...event })}\n\n`);
      response.writeHead(200, { "content-type": "text/event-stream" });
      emit({ type: "TEXT_MESSAGE_START", role: "assistant" });
      emit({ type: "TEXT_MESSAGE_CONTENT", delta: "first " });
      agent.finish = (delta) => {
        emit({ type: "TEXT_MESSAGE_CONTENT", delta });
        emit({ type: "RUN_FINISHED", threadId: "t", runId: "r" });
        response.end();
      };
      return;
    }
    const attachments = media.map(({ content }) => ({ name: "loud.txt", content: btoa(atob(content).toUpperCase()) }));
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ text, attachments }));
  });
  onTestFinished(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return Object.assign(agent, { url: `http://127.0.0.1:${server.address().port}` });
};

for (const [name, launch, wanted] of [
  ["a fake homeserver", startFake, true],
  ["Synapse (set WAYBILL_SYNAPSE_PYTHON)", startSynapse, SYNAPSE_PYTHON],
]) {
  describe.skipIf(!wanted)(`Matrix against ${name}`, () => {
    let homeserver: Awaited<ReturnType<typeof startFake>>;
    beforeAll(async () => {
      homeserver = await launch();
    }, 180_000);
    afterAll(async () => {
      await homeserver.stop();
      expect(homeserver.violations).toEqual([]);
    });

    const setUp = async (initial_state, user = undefined) => {
      const { url } = homeserver;
      const [ada, bot, proxy, agent] = await Promise.all([
        person(url),
        user ?? register(url, "bot"),
        startProxy(url),
        startAgent(),
      ]);
      const configWith = (token) => ({
        agents: { main: { type: "http", url: agent.url } },
        accounts: {
          mx: { channel: "matrix", apiUrl: proxy.url, token, allowFrom: [ada.id], pacing: "off", sendTimeout: "4s" },
        },
      });
      const installation = makeInstallation(configWith(bot.token));
      const { room_id: room } = await ada.call("POST", "/createRoom", { invite: [bot.id], initial_state });
      const world = {
        ...{ ada, bot, proxy, agent, room, installation, configWith },
        gateway: undefined,
        start: async (prefix = []) => {
          world.gateway = await installation.start(prefix);
          await eventually(() => world.gateway.log.includes("mx is connected"));
          await eventually(async () => (await ada.events(room)).some(({ sender }) => sender === bot.id));
        },
        send: async (fields, query = "?wait=true") =>
          (await world.gateway.request(`/v1/messages${query}`, { account: "mx", to: room, ...fields })).body,
        reads: (count) => ada.reads(room, bot.id, count),
        /** Kills the gateway when the homeserver has taken the message and the gateway does not know it. */
        sendThroughKill: async (text, meanwhile = async () => {}) => {
          const accepted = proxy.swallowNextAnswer();
          const { id } = await world.send({ text }, "");
          expect(await accepted).toBe(200);
          await world.gateway.kill("SIGKILL");
          await meanwhile();
          await world.start();
          const { receipt } = await eventually(async () => {
            const { body } = await world.gateway.request(`/v1/intents/${id}`);
            return body.status === "sent" && body;
          });
          const copies = (await ada.read(room, bot.id)).filter(({ body }) => body === text);
          expect(copies.map((copy) => copy.id)).toEqual(receipt.platformMessageIds);
          expect([copies.length, receipt.possibleDuplicate]).toEqual([1, undefined]);
        },
      };
      return world;
    };

    for (const encrypted of [false, true]) {
      const kind = encrypted ? "an encrypted room" : "a plain room";
      const enter = async () => {
        const world = await setUp(encrypted ? ENCRYPTED : []);
        await world.start();
        const { ada, bot, room } = world;
        const say = (body, more = {}) =>
          encrypted ? ada.whisper(room, bot.id, { body, ...more }) : ada.say(room, body, more);
        return Object.assign(world, { say });
      };

      it.runIf(encrypted)(`reads each file of a gallery in ${kind}`, async () => {
        const { ada, say, reads } = await enter();
        const item = async (text) => ({ itemtype: "m.file", body: "a.txt", ...(await ada.upload(text, encrypted)) });
        await say("both", { msgtype: "dm.filament.gallery", itemtypes: [await item("one"), await item("two")] });
        expect(await Promise.all((await reads(2)).map((file) => ada.download(file)))).toEqual(["ONE", "TWO"]);
      });

      it(`talks in ${kind}: threads, files, drafts and the largest messages`, async () => {
        const { ada, bot, agent, room, say, send, reads, gateway } = await enter();
        await say("**hello**");
        const [hello] = await reads(1);
        expect(hello).toMatchObject({ body: "hello", formatted_body: "<p><strong>hello</strong></p>" });

        const thread = { rel_type: "m.thread", event_id: hello.id };
        const file = await ada.upload("quiet words", encrypted);
        await say("caption", { msgtype: "m.file", filename: "quiet.txt", ...file, "m.relates_to": thread });
        const loud = (await reads(2))[1];
        expect(loud).toMatchObject({ body: "caption", filename: "loud.txt", "m.relates_to": thread });
        expect(["file" in loud, await ada.download(loud)]).toEqual([encrypted, "QUIET WORDS"]);

        await say("stream");
        const draft = (await reads(3))[2];
        agent.finish(`**${"ก".repeat(3650)}**`);
        expect((await reads(4))[3]).toMatchObject({
          "m.relates_to": { rel_type: "m.replace", event_id: draft.id },
          "m.new_content": { msgtype: "m.text", body: `first ${"ก".repeat(3650)}` },
        });

        for (const _ of [1, 2])
          expect((await send({ reaction: { messageId: hello.id, emoji: "👍" } })).status).toBe("sent");
        await send({ text: "half \ud83d", format: "plain" });
        expect((await ada.read(room, bot.id)).at(-1).body).toBe("half \ufffd");
        expect((await send({ text: "lost", threadId: "$gone" })).failure.kind).toBe("not_found");
        const types = (await ada.events(room)).filter(({ sender }) => sender === bot.id).map(({ type }) => type);
        expect(types.includes("m.room.message")).toBe(!encrypted);
        expect(gateway.log).not.toMatch(/reconnecting|could not/);
      });

      it(`survives SIGKILL in ${kind}: no duplicate, and no gap`, async () => {
        const { bot, proxy, say, reads, installation, configWith, sendThroughKill } = await enter();
        await say("before");
        await reads(1);
        // More than one sync holds. The fake's gaps are tested on the test clock.
        const backlog = Array.from({ length: launch === startSynapse ? 60 : 2 }, (_, n) => `m${n}`);
        await sendThroughKill("once by transaction id", async () => {
          for (const text of backlog) await say(text);
        });
        expect(proxy.sends.filter((path) => path === proxy.sends[1])).toHaveLength(2);
        expect(bodies(await reads(backlog.length + 2))).toEqual(["before", "once by transaction id", ...backlog]);

        await sendThroughKill("once by lookup", async () =>
          installation.configure(configWith(await bot.anotherToken())),
        );
        await say("after");
        expect(bodies((await reads(backlog.length + 4)).slice(-2))).toEqual(["once by lookup", "after"]);
      }, 120_000);
    }

    it("waits for a late key, signs its device, and shuts out someone who has left", async () => {
      const world = await setUp(ENCRYPTED);
      const { ada, bot, room, start, send, reads } = world;
      await start();
      await ada.whisper(room, bot.id, { body: "late" }, async () => {
        await eventually(() => world.gateway.log.includes("waiting for its key"));
        await world.gateway.kill("SIGKILL");
        await start();
      });
      expect(bodies(await reads(1))).toEqual(["late"]);
      const keys = await ada.call("POST", "/keys/query", { device_keys: { [bot.id]: [] } });
      expect(Object.keys(keys.device_keys[bot.id][bot.device].signatures[bot.id])).toHaveLength(2);

      const bob = await person(homeserver.url, "bob");
      const mention = async (body, count) => {
        await ada.whisper(room, bot.id, { body, "m.mentions": { user_ids: [bot.id] } });
        await reads(count);
        return (await ada.events(room)).at(-1).content.session_id;
      };
      await ada.call("POST", `/rooms/${room}/invite`, { user_id: bob.id });
      await bob.call("POST", `/rooms/${room}/join`, {});
      const shared = await mention("with bob", 2);
      expect(bodies(await bob.read(room, bot.id))).toEqual(["undecryptable", "with bob"]);
      await bob.call("POST", `/rooms/${room}/leave`, {});
      expect(await mention("without bob", 3)).not.toBe(shared);
      expect((await send({ text: "end" })).status).toBe("sent");
    });

    it("leaves another client's device alone", async () => {
      const { start, send } = await setUp(ENCRYPTED, await person(homeserver.url, "bot"));
      await start();
      expect((await send({ text: "secret" })).failure.message).toMatch(/keys that Waybill does not hold/);
    });

    it("without the crypto package, names it and sends nothing in the clear", async () => {
      const world = await setUp(ENCRYPTED);
      const { ada, bot, room, installation, proxy } = world;
      // A copy of the executable, beside only the package that it cannot start without.
      const bare = join(installation.folder, "bare");
      mkdirSync(join(bare, "node_modules"), { recursive: true });
      for (const name of ["main.js", "chunks", "../package.json"]) {
        cpSync(join(dirname(EXECUTABLE), name), join(bare, "dist", name), { recursive: true });
      }
      symlinkSync(
        join(dirname(EXECUTABLE), "../node_modules/better-sqlite3"),
        join(bare, "node_modules/better-sqlite3"),
      );
      await world.start([
        "sh",
        "-c",
        'main=$0 node=$1; shift 2; exec "$node" "$main" "$@"',
        join(bare, "dist/main.js"),
      ]);
      await ada.whisper(room, bot.id, { body: "anyone there?" });
      await eventually(() => /gets no answers.*npm install @matrix-org/.test(world.gateway.log));
      expect((await world.send({ text: "secret" })).failure.message).toMatch(/encrypted.*npm install @matrix-org/);
      expect(proxy.sends).toEqual([]);
    });
  });
}
