// Three real gateways on one Postgres, with two platforms: Matrix, which takes a key, and Telegram, which does not.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout } from "node:timers/promises";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import { onTestFinished } from "vitest";
import { makeHomeserver } from "../../channels/matrix/fake.js";
import { ALICE, makeTelegramFake, TOKEN } from "../../channels/telegram/fake.js";
import { eventually, makeInstallation } from "../../support/gatewayProcess.js";
import { freePort, startPostgres } from "../../support/postgres.js";
import { serveFake } from "../../support/serveFake.js";

const SECRET = "webhook-secret";
/** A send takes effect at once and is answered later, so that a fault usually catches some in between. */
const ANSWER_AFTER_MS = 200;

/** A node's way to the database. While it is cut, bytes vanish and nobody is told. */
const makeWire = async (port) => {
  const sockets = new Set();
  let cut = false;
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port, host: "127.0.0.1", noDelay: true });
    let lossy = false;
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on("error", () => {});
      from.on("data", (bytes) => {
        lossy ||= cut;
        if (!lossy) to.write(bytes);
      });
      from.on("close", () => cut || to.end());
    }
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return {
    port: server.address().port,
    cut: (value) => {
      cut = value;
    },
  };
};

const serve = async (http) => {
  const scope = Effect.runSync(Scope.make());
  onTestFinished(() => Effect.runPromise(Scope.close(scope, Exit.void)));
  return (await Effect.runPromise(Scope.extend(serveFake(http), scope))).url;
};

const common = { dm: "open", groups: "open", requireMention: false, pacing: "off", live: "off", quote: "never" };

/** Each platform has `shown(chat)`, and `say(chat, text)`, which gives the request to post if it uses a webhook. */
const telegram = async (mode) => {
  const fake = makeTelegramFake();
  fake.onAccepted = (method) => (method === "sendMessage" ? Effect.sleep(ANSWER_AFTER_MS) : undefined);
  const webhookSecret = mode === "webhook" ? SECRET : undefined;
  return {
    config: { ...common, channel: "telegram", token: TOKEN, apiUrl: await serve(fake.http), mode, webhookSecret },
    fake,
    keyed: false,
    chats: ["1001", "1002"],
    shown: fake.texts,
    say: (chat, text) => {
      const update = fake.say(text, { from: { ...ALICE, id: Number(chat) } });
      return webhookSecret && { body: update, headers: { "x-telegram-bot-api-secret-token": SECRET } };
    },
  };
};

const matrix = async () => {
  const home = Effect.runSync(makeHomeserver);
  const [bot, ada] = [home.login("waybill"), home.login("ada")];
  const chats = [1, 2].map(() => home.createRoom(ada.user_id));
  for (const room of chats) home.setMember(room, bot.user_id, bot.user_id, "join");
  const slowly = (request) =>
    Effect.zipLeft(home.http(request), Effect.sleep(request.url.pathname.includes("/send/") ? ANSWER_AFTER_MS : 0));
  return {
    config: { ...common, channel: "matrix", token: bot.access_token, apiUrl: await serve(slowly), encryption: "off" },
    keyed: true,
    chats,
    shown: (room) =>
      home.eventsIn(room).flatMap(({ sender, content }) => (sender === bot.user_id && content.body) || []),
    say: (room, body) => void home.post(room, ada.user_id, "m.room.message", { msgtype: "m.text", body }),
  };
};

export const makeWorld = async (settings = {}) => {
  const postgres = await startPostgres();
  onTestFinished(postgres.remove);
  const platforms = {
    hooked: await telegram("webhook"),
    polled: await telegram("polling"),
    matrix1: await matrix(),
    matrix2: await matrix(),
  };
  const accounts = Object.fromEntries(Object.entries(platforms).map(([name, { config }]) => [name, config]));

  const makeNode = async () => {
    const [wire, port] = [await makeWire(postgres.port), await freePort()];
    const configService = makeInstallation({
      database: postgres.url.replace(`:${postgres.port}`, `:${wire.port}`),
      cluster: { port },
      http: { port: 0, token: "one-token-for-all" },
      agents: { main: { type: "echo" } },
      accounts,
      ...settings,
    });
    const node = {
      ...configService,
      wire,
      address: `127.0.0.1:${port}`,
      gateway: undefined,
      /** The load balancer sends it traffic. */
      listed: false,
      start: async () => Object.assign(node, { gateway: await configService.start(), listed: true }),
    };
    return node;
  };
  const nodes = await Promise.all([1, 2, 3].map(async () => (await makeNode()).start()));
  let turn = 0;

  /** Asks node after node until one takes it, as a platform does, or a caller with an idempotency key. */
  const insist = async (path, body = undefined, options = {}) => {
    for (const end = Date.now() + 90_000; Date.now() < end; await setTimeout(50)) {
      const listed = nodes.filter((node) => node.listed);
      const request = listed[turn++ % listed.length]?.gateway.request(path, body, options).catch(() => undefined);
      const answer = await Promise.race([request, setTimeout(2000, undefined, { ref: false })]);
      if (answer?.status < 300) return answer.body;
      if (answer && answer.status !== 503) throw new Error(`${path}: ${JSON.stringify(answer)}`);
    }
    throw new Error(`No node took ${path}`);
  };

  /** Waits until `asked` sees every account connected on one of `among`, and gives each account's node. */
  const placed = (among = nodes, asked = among[0]) =>
    eventually(async () => {
      const found = (await asked.gateway.request("/v1/status")).body.accounts ?? [];
      const owners = found.map(({ id, state, node }) => [
        id,
        state === "connected" && among.find((n) => n.address === node),
      ]);
      if (owners.length > 0 && owners.every(([, owner]) => owner)) return Object.fromEntries(owners);
      await setTimeout(50);
    }, 45_000);

  return { postgres, platforms, nodes, insist, placed };
};
