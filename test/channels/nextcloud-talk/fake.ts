import { createHmac } from "node:crypto";
import * as Effect from "effect/Effect";

const SECRET = "a-shared-secret-of-forty-characters-or-more";
const ROOM = "n3xtc10ud";
const API = "/ocs/v2.php/apps/spreed/api";
const sign = (random, text) =>
  createHmac("sha256", SECRET)
    .update(random + text)
    .digest("hex");
const ocs = (data, status = 200, headers = {}) => ({ status, headers, json: { ocs: { meta: {}, data } } });

/** The bot is enabled in one room. The user is in that and in another. */
export const makeTalk = (now, { withUser = false } = {}) => {
  const chats = [];
  const reactions = new Set();
  const violations = [];
  const faultsAfterSaving = [];
  const add = (room, fields) => {
    const base = {
      messageType: "comment",
      messageParameters: [],
      referenceId: "",
      timestamp: Math.floor(now() / 1000),
    };
    const id = chats.length + 1;
    const { threadId = id, isThread } = chats.find((parent) => parent.id === fields.replyTo) ?? {};
    chats.push({ ...base, id, room, threadId, isThread, ...fields });
    return chats.at(-1);
  };

  const asBot = (room, action, { headers, body }) => {
    const random = headers["x-nextcloud-talk-bot-random"] ?? "";
    if (random.length < 32) return ocs(null, 400);
    if (room !== ROOM || headers["x-nextcloud-talk-bot-signature"] !== sign(random, body.message ?? body.reaction)) {
      return ocs(null, 401);
    }
    if (action !== "message") return ocs(null, reactions.size < reactions.add(action + body.reaction).size ? 201 : 200);
    if ([...body.message].length > 32_000) return ocs(null, 413);
    if (!body.message.trim() || (body.replyTo && !chats.some(({ id }) => id === body.replyTo))) return ocs(null, 400);
    if (!/^[0-9a-f]{64}$/.test(body.referenceId)) violations.push("referenceId is no SHA-256");
    add(room, { ...body, actorType: "bots", actorId: "bot-1" });
    return ocs(null, faultsAfterSaving.shift() ?? 201);
  };

  const history = (room, query) => {
    if (query.get("setReadMarker") !== "0") violations.push("the user's read marker was moved");
    const newer = query.get("lookIntoFuture") === "1";
    const from = Number(query.get("lastKnownMessageId") ?? (newer ? 0 : Number.POSITIVE_INFINITY));
    const isBeyond = ({ id }) => (newer ? id > from : id < from) || (id === from && query.has("includeLastKnown"));
    const inThread = ({ threadId }) => !query.has("threadId") || threadId === Number(query.get("threadId"));
    const beyond = chats.filter((chat) => chat.room === room && isBeyond(chat) && inThread(chat));
    const page = (newer ? beyond : beyond.reverse()).slice(0, Math.min(200, Number(query.get("limit"))));
    return page.length === 0 ? { status: 304 } : ocs(page, 200, { "x-chat-last-given": String(page.at(-1).id) });
  };

  const http = (request) =>
    Effect.sync(() => {
      const { url, headers } = request;
      if (url.pathname === "/status.php") return { json: { installed: true, maintenance: false } };
      if (headers["ocs-apirequest"] !== "true") return ocs(null, 412);
      const [, room, action] = /\/v1\/bot\/(\w+)\/(.+)/.exec(url.pathname) ?? [];
      if (room) return asBot(room, action, request);
      if (headers.authorization !== `Basic ${btoa("reader:app-password")}`) return ocs(null, 401);
      if (url.pathname === "/ocs/v2.php/cloud/user") return ocs({ id: "reader" });
      if (url.pathname !== `${API}/v4/room`)
        return history(url.pathname.replace(`${API}/v1/chat/`, ""), url.searchParams);
      return ocs(
        [ROOM, "private1"].map((token) => ({
          token,
          lastMessage: chats.findLast((chat) => chat.room === token) ?? [],
        })),
      );
    });

  const signed = (activity) => {
    const body = JSON.stringify(activity);
    const random = "r".repeat(64);
    const headers = { "x-nextcloud-talk-random": random, "x-nextcloud-talk-signature": sign(random, body) };
    return { headers: { "content-type": "application/json", ...headers }, body };
  };
  const hook = (message, { parameters = [], room = ROOM, inReplyTo, threadId, type = "Create" } = {}) => {
    const { id } = add(room, {
      message,
      messageParameters: parameters,
      replyTo: threadId,
      actorType: "users",
      actorId: "ada",
    });
    return signed({
      type,
      actor: { type: "Person", id: "users/ada", name: "Ada" },
      object: {
        type: "Note",
        id: String(id),
        name: "message",
        content: JSON.stringify({ message, parameters }),
        inReplyTo,
        threadId,
      },
      target: { type: "Collection", id: room, name: "World" },
    });
  };

  let topic = null;

  return {
    /** The thread is made when it is first asked for. */
    get threadId() {
      topic ??= add(ROOM, { message: "a topic", isThread: true, actorType: "users", actorId: "ada" });
      return String(topic.id);
    },
    transports: { http },
    config: {
      apiUrl: "https://cloud.test",
      webhookSecret: SECRET,
      ...(withUser && { user: "reader", appPassword: "app-password" }),
    },
    to: ROOM,
    hook,
    failAfterSaving: () => faultsAfterSaving.push(400),
    leave: () => signed({ type: "Leave", actor: { id: "bots/bot-1" }, object: { id: ROOM } }),
    say: (text) => Effect.sync(() => hook(text)),
    visible: () =>
      chats
        .filter(({ actorType }) => actorType === "bots")
        .map(({ message, replyTo, silent, isThread, threadId }) => ({
          text: message,
          mentions: Array.from(message.matchAll(/(?<!\S)@"?([\w ]+)/g), ([, name]) => `users/${name}`),
          replyToId: isThread && replyTo === threadId ? undefined : replyTo?.toString(),
          threadId: isThread ? String(threadId) : undefined,
          silent,
        })),
    reactions: () => [...reactions],
    violations: () => violations,
  };
};
