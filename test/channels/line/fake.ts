import { createHmac } from "node:crypto";
import * as Effect from "effect/Effect";
import { loadSpec } from "../../support/spec.js";

const api = loadSpec("line-messaging-api.yml");
const hooks = loadSpec("line-webhook.yml");
export const hasSpec = api !== undefined && hooks !== undefined;

export const USER = `U${"a".repeat(32)}`;
export const GROUP = `C${"b".repeat(32)}`;
const SECRET = "line-channel-secret";
const FLEX = { bubble: "FlexBubble", box: "FlexBox", text: "FlexText", image: "FlexImage", button: "FlexButton" };
const SCHEMAS = {
  textV2: "TextMessageV2",
  flex: "FlexMessage",
  text: "TextMessage",
  image: "ImageMessage",
  postback: "PostbackAction",
  uri: "URIAction",
};
const refusal = (status, message) => ({ status, json: { message } });
const fits = (value) => api?.schema(`#/components/schemas/${SCHEMAS[value.type]}`, value) ?? [];

/** The spec picks a component's schema by a discriminator, which a validator does not follow. */
const flexFaults = (node) => {
  if (node === null || typeof node !== "object") return [];
  const own =
    node.type === undefined
      ? []
      : node.type in FLEX
        ? (api?.schema(`#/components/schemas/${FLEX[node.type]}`, node) ?? [])
        : fits(node);
  return [...own, ...Object.values(node).flatMap(flexFaults)];
};

export const fakeLine = Effect.map(Effect.clock, (clock) => {
  const now = () => clock.unsafeCurrentTimeMillis();
  const [messages, violations, replyTokens, retryKeys] = [[], [], new Map(), new Map()];
  const knobs = { quota: Number.POSITIVE_INFINITY, tokenLifeMs: 60_000, loseAnswers: [], refuse: undefined };
  let [serial, typing] = [0, 0];
  const nextId = () => String(9007199254740993000n + BigInt(++serial));

  const deliver = (via, body) => ({
    sentMessages: body.messages.map((message) => {
      const actions = message.quickReply?.items.map(({ action }) => action) ?? [];
      violations.push(...[message, ...actions].flatMap(fits), ...flexFaults(message.contents));
      if (message.text?.length > 5000 || actions.some(({ label }) => label.length > 20)) violations.push("too long");
      const id = nextId();
      messages.push({
        via,
        id,
        text: message.text ?? "",
        native: [message.contents, actions],
        mentions: Object.values(message.substitution ?? {}).map(({ mentionee }) => mentionee.userId),
        replyToId: message.quoteToken?.slice("quote-".length),
        hasFile: message.type === "image",
        hasButtons: actions.length > 0,
        silent: body.notificationDisabled,
      });
      return { id, quoteToken: `quote-${id}` };
    }),
  });

  const push = (body, key) => {
    if (!/^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.test(key)) violations.push("a push has no retry key");
    const first = retryKeys.get(key);
    if (first && now() < first.at + 24 * 3_600_000) {
      if (first.body !== JSON.stringify(body)) violations.push("a retry changed its body");
      const json = { message: "The retry key is already accepted", ...first.json };
      return { status: 409, headers: { "x-line-accepted-request-id": "1" }, json };
    }
    if (knobs.quota-- <= 0) return refusal(429, "You have reached your monthly limit.");
    const json = deliver("push", body);
    retryKeys.set(key, { json, at: now(), body: JSON.stringify(body) });
    return { json };
  };

  const reply = (body, key) => {
    if (key) violations.push("a reply has a retry key");
    const alive = now() < replyTokens.get(body.replyToken) + knobs.tokenLifeMs;
    replyTokens.delete(body.replyToken);
    return alive ? { json: deliver("reply", body) } : refusal(400, "Invalid reply token");
  };

  const serve = ({ method, url: { pathname: path }, headers, body }) => {
    if (headers.authorization !== "Bearer line-token") return refusal(401, "Authentication failed");
    violations.push(...(api?.request({ method, path, body }) ?? []));
    if (path === "/v2/bot/info") return { json: { userId: `U${"0".repeat(32)}` } };
    if (path.endsWith("/content")) return { body: `bytes of ${path.split("/")[4]}` };
    if (path === "/v2/bot/chat/loading/start") return { status: 202, json: { count: ++typing } };
    if (knobs.name && /\/(profile|member)\//.test(path)) return { json: { displayName: knobs.name } };
    if (method === "GET") return refusal(404, "Not found");
    const via = path.split("/").at(-1);
    const answer = knobs.refuse ?? (via === "push" ? push : reply)(body, headers["x-line-retry-key"]);
    return knobs.loseAnswers[0] === via && knobs.loseAnswers.shift() ? "reset" : answer;
  };

  const signed = (events) => {
    const body = JSON.stringify({ destination: "U0", events });
    return { body, headers: { "x-line-signature": createHmac("sha256", SECRET).update(body).digest("base64") } };
  };
  const event = (fields) =>
    Effect.sync(() => {
      const replyToken = `reply-${++serial}`;
      replyTokens.set(replyToken, now());
      const whole = {
        type: "message",
        mode: "active",
        timestamp: now(),
        webhookEventId: `event-${serial}`,
        deliveryContext: { isRedelivery: false },
        source: { type: "user", userId: USER },
        replyToken,
        ...fields,
      };
      if (whole.type === "message")
        violations.push(...(hooks?.schema("#/components/schemas/MessageEvent", whole) ?? []));
      return signed([whole]);
    });

  return {
    knobs,
    signed,
    event,
    transports: { http: (request) => Effect.sync(() => serve(request)) },
    config: { token: "line-token", webhookSecret: SECRET, apiUrl: "https://line.test" },
    to: USER,
    visible: () => messages,
    typing: () => typing,
    press: ({ token: data }) => event({ type: "postback", postback: { data } }),
    violations: () => violations,
    say: (text, extra = {}, source = undefined) => {
      const id = nextId();
      return event({
        message: { id, type: "text", text, quoteToken: `quote-${id}`, ...extra },
        ...(source && { source }),
      });
    },
  };
});
