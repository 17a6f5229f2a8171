// Discord's REST API and gateway, as far as the channel uses them. Every request is checked against its OpenAPI file.
import * as Effect from "effect/Effect";
import { loadSpec } from "../../support/spec.js";

const spec = loadSpec("discord/openapi.json");

export const BOT = { id: "900000000000000001", username: "waybill", bot: true };
export const PERSON = { id: "900000000000000002", username: "ann" };
export const GUILD = "900000000000000003";
export const ROOM = "900000000000000004";
export const THREAD = "900000000000000005";
export const DM = "900000000000000006";
export const HIDDEN = "900000000000000007";
export const ROLE = "900000000000000008";
export const BOT_ROLE = "900000000000000010";
const NONCE_LIFE_MS = 150_000;
const LATENCY_MS = 5;
const DAY_MS = 86_400_000;

const CHANNELS = [
  { id: ROOM, type: 0, name: "general", parent_id: "900000000000000009" },
  { id: HIDDEN, type: 0, name: "hidden" },
  { id: THREAD, type: 11, name: "topic", parent_id: ROOM },
];

const refuse = (status, code, message = "Refused") => ({ status, json: { code, message } });

export const makeDiscord = (now, { contentIntent = true, allowance = 1000, countsLogins = true } = {}) => {
  const messages = [];
  const nonces = new Map();
  const reactions = new Set();
  const calls = [];
  const violations = [];
  const staged = [];
  const greetings = [];
  /** What tests may change about the gateway. */
  const gatewayRules = { answersHeartbeats: true, onResume: undefined, closeOnIdentify: undefined, reachable: true };
  const [threads, followUps] = [[], []];
  let [modal, menu] = [undefined, []];
  let session = null;
  let peer = null;
  let serial = 0n;

  const nextId = () => String((BigInt(now() - 1_420_070_400_000) << 22n) + ++serial);
  const find = (id) => messages.find((message) => message.id === id);
  const logins = () => greetings.filter(({ op, at }) => op === 2 && at > now() - DAY_MS);

  const dispatch = (t, d) =>
    Effect.suspend(() => {
      if (!session) return Effect.void;
      session.log.push(JSON.stringify({ op: 0, t, d, s: session.log.length + 1 }));
      return Effect.ignore(peer?.send(session.log.at(-1)) ?? Effect.void);
    });

  /** Other direct chats have ids that start with 8. */
  const inGuild = (channel_id) =>
    channel_id === DM || channel_id.startsWith("8") ? {} : { guild_id: GUILD, member: { roles: [ROLE] } };
  const publish = (fields) => {
    const message = {
      id: nextId(),
      channel_id: ROOM,
      type: 0,
      author: PERSON,
      content: "",
      attachments: [],
      ...fields,
    };
    messages.push(message);
    return Effect.as(dispatch("MESSAGE_CREATE", { ...message, ...inGuild(message.channel_id) }), message);
  };

  const checkContent = ({ content = "", allowed_mentions, components = [] }) => {
    const ids = components.flatMap((row) => row.components.flatMap((button) => button.custom_id ?? []));
    if ([...content].length > 2000) violations.push("content over 2,000 characters");
    if (allowed_mentions?.parse?.length !== 0) violations.push("mentions are not switched off");
    if (new Set(ids).size < ids.length) violations.push("two buttons share a custom_id");
  };

  const create = (channel_id, body, file) => {
    checkContent(body);
    if (![ROOM, THREAD, DM, ...threads].includes(channel_id)) return refuse(404, 10003, "Unknown Channel");
    if (!body.content && !file && !body.poll && !body.embeds) return refuse(400, 50006);
    if (body.components?.length > 5) return refuse(400, 50035, "Invalid Form Body");
    const earlier = body.enforce_nonce && nonces.get(body.nonce);
    if (earlier && now() < earlier.at + NONCE_LIFE_MS)
      return find(earlier.id) ? { json: find(earlier.id) } : refuse(404, 10008);
    const { nonce, content = "", embeds, allowed_mentions, flags, components, poll, message_reference } = body;
    const attachments = file ? [{ id: nextId(), size: file.size, filename: file.name, url: "https://cdn.test/a" }] : [];
    const id = nextId();
    nonces.set(nonce, { id, at: now() });
    const fields = {
      id,
      channel_id,
      author: BOT,
      content: content.trim(),
      flags,
      components,
      embeds,
      allowed_mentions,
      poll,
      message_reference,
      attachments,
    };
    return Effect.map(publish(fields), (json) => ({ json }));
  };

  const onMessage =
    (act) =>
    ([, id], body) =>
      find(id) ? act(find(id), body) : refuse(404, 10008, "Unknown Message");

  const routes = {
    "GET /users/@me": () => ({ json: BOT }),
    "GET /applications/@me": () => ({ json: { id: BOT.id, flags: contentIntent ? 1 << 19 : 0 } }),
    "GET /gateway/bot": () => {
      const remaining = allowance - (countsLogins ? logins().length : 0);
      const reset_after = (logins()[0]?.at ?? now()) + DAY_MS - now();
      return { json: { url: "wss://gateway.test", session_start_limit: { total: allowance, remaining, reset_after } } };
    },
    "POST /users/@me/channels": () => ({ json: { id: DM } }),
    "GET /guilds/:/members/:": () => ({ json: { roles: [ROLE] } }),
    "GET /guilds/:/roles": () => ({
      json: [
        { id: ROLE, name: "team" },
        { id: BOT_ROLE, name: "waybill", tags: { bot_id: BOT.id } },
      ],
    }),
    "GET /channels/:": ([id]) => ({ json: CHANNELS.find((channel) => channel.id === id) ?? { id, type: 0 } }),
    "GET /channels/:/messages": ([id], _, { url }) => {
      if (id === HIDDEN) return refuse(403, 50001, "Missing Access");
      const { after, before, limit } = Object.fromEntries(url.searchParams);
      if (before)
        return {
          json: messages
            .filter((message) => message.channel_id === id && BigInt(message.id) < BigInt(before))
            .slice(-limit)
            .reverse(),
        };
      const later = messages.filter((message) => message.channel_id === id && BigInt(message.id) > BigInt(after));
      return { json: later.slice(0, Number(limit)).reverse() };
    },
    "POST /channels/:/messages": ([id], body, request) => create(id, body, request.body["files[0]"]),
    "GET /channels/:/messages/:": onMessage((json) => ({ json })),
    "PATCH /channels/:/messages/:": onMessage((message, body) => {
      checkContent(body);
      return {
        json: Object.assign(message, { content: body.content, components: body.components, embeds: body.embeds }),
      };
    }),
    "DELETE /channels/:/messages/:": onMessage(
      (message) => messages.splice(messages.indexOf(message), 1) && { status: 204 },
    ),
    "PUT /channels/:/messages/:/reactions/%F0%9F%91%8D/@me": onMessage(
      ({ id }) => reactions.add(id) && { status: 204 },
    ),
    "POST /channels/:/typing": () => ({ status: 204 }),
    "POST /interactions/:/press-token/callback": (_, { type, data }) => {
      if (type === 9) modal = data;
      return { status: 204 };
    },
    "POST /webhooks/:/press-token": (_, body) => {
      checkContent(body);
      followUps.push({ text: body.content ?? "", privateTo: body.flags === 64 ? PERSON.id : undefined });
      return { json: { id: nextId() } };
    },
    "PUT /applications/:/commands": (_, json) => {
      menu = json.map(({ name }) => name);
      return { json };
    },
    "POST /channels/:/messages/:/threads": onMessage(({ id }) =>
      threads.includes(id) ? refuse(400, 160004) : threads.push(id) && { status: 201, json: { id } },
    ),
  };

  const serve = (request) => {
    const { method, url, headers } = request;
    if (url.host === "cdn.test") {
      if (headers.authorization) violations.push("the token went to the CDN");
      return { body: "bytes" };
    }
    if (!gatewayRules.reachable) return "refuse";
    if (headers.authorization !== "Bot secret-token") return refuse(401, 0);
    if (!headers["user-agent"]?.startsWith("DiscordBot (")) violations.push("no user agent");
    const path = url.pathname.replace("/api/v10", "");
    const body = request.body?.payload_json ? JSON.parse(request.body.payload_json) : request.body;
    violations.push(...(spec?.request({ method, path, query: url.searchParams, body }) ?? []));
    const route = `${method} ${path.replace(/\/\d+(?=\/|$)/g, "/:")}`;
    calls.push({ route, body, at: now() });
    const found = staged.findIndex((entry) => entry.route === route && entry.skip-- <= 0);
    if (found !== -1) return staged.splice(found, 1)[0].response;
    return routes[route](path.match(/(?<=\/)\d+/g), body, request);
  };

  const withLastMessage = (channel) => ({
    ...channel,
    last_message_id: messages.findLast(({ channel_id }) => channel_id === channel.id)?.id ?? null,
  });

  const identify = (connection, { intents }) =>
    Effect.gen(function* () {
      if (logins().length > allowance) violations.push("the token was reset");
      if (logins().at(-2)?.at > now() - 5000) violations.push("two logins within five seconds");
      if (intents & (1 << 15) && !contentIntent) return yield* connection.close(4014);
      if (gatewayRules.closeOnIdentify) return yield* connection.close(gatewayRules.closeOnIdentify);
      session = { id: `session-${++serial}`, log: [] };
      peer = connection;
      yield* dispatch("READY", {
        session_id: session.id,
        resume_gateway_url: "wss://resume.test",
        guilds: [{ id: GUILD }],
      });
      const [room, hidden, thread] = CHANNELS.map(withLastMessage);
      yield* dispatch("GUILD_CREATE", { id: GUILD, channels: [hidden, room], threads: [thread] });
    });

  const resume = (connection, { session_id, seq }, url) =>
    Effect.gen(function* () {
      if (!url.startsWith("wss://resume.test")) violations.push("a resume at the wrong address");
      if (gatewayRules.onResume) return yield* gatewayRules.onResume(connection);
      if (session?.id !== session_id) return yield* connection.send('{"op":9,"d":false}');
      if (seq > session.log.length) return yield* connection.close(4007);
      peer = connection;
      for (const frame of session.log.slice(seq)) yield* connection.send(frame);
      yield* dispatch("RESUMED", {});
    });

  const webSocket = ({ url }) =>
    gatewayRules.reachable
      ? (connection) =>
          Effect.gen(function* () {
            yield* connection.send('{"op":10,"d":{"heartbeat_interval":41250}}');
            while (true) {
              const { op, d } = JSON.parse(yield* connection.receive);
              if (op === 1 && gatewayRules.answersHeartbeats) yield* connection.send('{"op":11}');
              if (op === 1) continue;
              greetings.push({ op, at: now() });
              if (d.token !== "secret-token") return yield* connection.close(4004);
              yield* op === 2 ? identify(connection, d) : resume(connection, d, url);
            }
          })
      : "refuse";

  const interact = (type, data, fields) =>
    Effect.suspend(() =>
      dispatch("INTERACTION_CREATE", {
        ...{ id: nextId(), application_id: BOT.id, type, token: "press-token", channel_id: ROOM, guild_id: GUILD },
        ...{ member: { user: PERSON, roles: [ROLE] }, data, ...fields },
      }),
    );

  return {
    press: ({ token, message: { id }, isOption }) =>
      interact(3, isOption ? { custom_id: "select:0", values: [token] } : { custom_id: `0:${token}` }, {
        message: { id },
      }),
    submit: (entries) =>
      Effect.suspend(() => {
        const components = modal.components.map(({ label, component: { custom_id, options } }) => {
          const values = options?.filter((option) => option.label === entries[label]).map(({ value }) => value);
          return { type: 18, component: { custom_id, ...(options ? { values } : { value: entries[label] ?? "" }) } };
        });
        return interact(5, { custom_id: modal.custom_id, components });
      }),
    command: (name, value) => interact(2, { name, options: value ? [{ name: "text", type: 3, value }] : undefined }),
    menu: () => menu,
    followUps,
    transports: {
      webSocket,
      http: (request) =>
        Effect.suspend(() => {
          const answer = serve(request);
          return Effect.isEffect(answer) ? answer : Effect.succeed(answer);
        }).pipe(Effect.delay(LATENCY_MS)),
    },
    config: { token: "secret-token" },
    to: ROOM,
    threadId: THREAD,
    visible: () =>
      messages
        .filter(({ author }) => author === BOT)
        .map((message) => ({
          ...message,
          text: message.content,
          native: [message.embeds, message.components],
          mentions: message.allowed_mentions?.users?.filter((id) => message.content.includes(`<@${id}>`)),
          threadId: message.channel_id === THREAD ? THREAD : undefined,
          replyToId: message.message_reference?.message_id,
          hasFile: message.attachments.length > 0,
          hasButtons: message.components?.length > 0,
          hasPoll: message.poll !== undefined,
          silent: message.flags === 4096,
        })),
    reactions: () => [...reactions],
    typing: () => calls.filter(({ route }) => route.endsWith("typing")).length,
    say: (content, fields) => Effect.suspend(() => Effect.asVoid(publish({ content, ...fields }))),
    violations: () => violations,
    messages,
    greetings,
    gatewayRules,
    logins,
    dispatch,
    nextId,
    callsTo: (name) => calls.filter(({ route }) => route === name),
    answerOnce: (route, response, skip = 0) => staged.push({ route, response, skip }),
    frame: (value) => Effect.suspend(() => peer.send(JSON.stringify(value))),
    drop: (code) => Effect.suspend(() => peer.close(code)),
    endSession: () => {
      session = null;
    },
  };
};
