import * as Effect from "effect/Effect";

const USERS = { streamer: "100", helperbot: "200", ada: "300", hostile: "400" };
const refusal = (status, message, headers = {}) => ({ status, headers, json: { status, message } });

export const makeTwitch = (now, { moreScopes = [] } = {}) => {
  const sent = [];
  const scripted = [];
  const violations = [];
  const sessions = new Map();
  const auth = { access: "access-0", refresh: "refresh-0", renewals: 0, down: false };
  let lastId = 0;
  let subscribed = null;

  const frame = (peer, message_type, payload) =>
    Effect.ignore(peer.send(JSON.stringify({ metadata: { message_id: `frame${++lastId}`, message_type }, payload })));
  const emit = (type, payload) => Effect.suspend(() => (subscribed ? frame(subscribed, type, payload) : Effect.void));
  const chat = (login, text, fields = {}) => ({
    message_id: `msg${++lastId}`,
    broadcaster_user_id: USERS.streamer,
    broadcaster_user_login: "streamer",
    source_broadcaster_user_id: null,
    chatter_user_id: USERS[login],
    chatter_user_login: login,
    message: { text },
    badges: [],
    reply: null,
    ...fields,
  });

  const webSocket =
    ({ url }) =>
    (peer) =>
      Effect.gen(function* () {
        const id = `session${++lastId}`;
        sessions.set(id, peer);
        if (url.endsWith("/moved")) {
          yield* emit("notification", { event: chat("ada", "@helperbot during the move") });
          subscribed = peer;
        }
        yield* frame(peer, "session_welcome", { session: { id, reconnect_url: null } });
        yield* Effect.forkScoped(Effect.forever(Effect.delay(frame(peer, "session_keepalive", {}), "10 seconds")));
        yield* peer.receive;
        violations.push("the client wrote to the socket");
      });

  const oauth = ({ url, headers, body }) => {
    if (url.pathname === "/oauth2/validate") {
      if (headers.authorization !== `OAuth ${auth.access}`) return refusal(401, "invalid access token");
      const scopes = ["user:read:chat", "user:write:chat", ...moreScopes];
      return { json: { client_id: "app", user_id: USERS.helperbot, login: "helperbot", scopes } };
    }
    if (auth.down) return refusal(503, "unavailable");
    if (body.refresh_token !== auth.refresh || body.client_id !== "app") return refusal(400, "Invalid refresh token");
    auth.renewals++;
    Object.assign(auth, { access: `access-${auth.renewals}`, refresh: `refresh-${auth.renewals}` });
    return { json: { access_token: auth.access, refresh_token: auth.refresh } };
  };

  const say = ({ broadcaster_id, sender_id, message, reply_parent_message_id: replyToId }) =>
    Effect.gen(function* () {
      if (broadcaster_id !== USERS.streamer || sender_id !== USERS.helperbot)
        violations.push("wrong channel or sender");
      if (message.length > 500 || message.includes("\n")) violations.push("not one line of 500 characters");
      const recent = sent.filter(({ at }) => now() - at < 30_000);
      if (recent.length >= 20) violations.push("more than 20 messages in 30 seconds");
      const script = scripted.shift() ?? (recent.at(-1)?.text === message && fake.filtersDuplicates && "msg_duplicate");
      if (typeof script === "object") return script;
      if (script)
        return { json: { data: [{ message_id: "", is_sent: false, drop_reason: { code: script, message } }] } };
      if (/^[/.]/.test(message)) violations.push("Twitch takes the first word for a command, and strips it");
      const event = chat("helperbot", message);
      sent.push({
        text: message,
        mentions: Array.from(message.matchAll(/@(\w+)/g), ([, name]) => USERS[name.toLowerCase()] ?? name),
        replyToId,
        at: now(),
      });
      yield* emit("notification", { event });
      return { json: { data: [{ message_id: event.message_id, is_sent: true, drop_reason: null }] } };
    });

  const http = (request) =>
    Effect.gen(function* () {
      const { url, headers, body } = request;
      if (url.pathname.startsWith("/oauth2/")) return oauth(request);
      if (headers.authorization !== `Bearer ${auth.access}` || headers["client-id"] !== "app")
        return refusal(401, "Invalid OAuth token");
      if (url.pathname === "/helix/chat/messages") return yield* say(body);
      if (url.pathname === "/helix/users") {
        const id = USERS[url.searchParams.get("login")];
        return { json: { data: id ? [{ id }] : [] } };
      }
      if (url.pathname === "/helix/whispers") {
        if (!moreScopes.includes("user:manage:whispers")) return refusal(401, "Missing scope: user:manage:whispers");
        return (
          scripted.shift() ??
          (fake.whispers.push([url.searchParams.get("to_user_id"), body.message]) && { status: 204 })
        );
      }
      if (body.type === "user.whisper.message") {
        fake.hearsWhispers = moreScopes.length > 0 && JSON.stringify(body.condition) === '{"user_id":"200"}';
        return fake.hearsWhispers ? { status: 202, json: { data: [{}] } } : refusal(403, "missing authorization");
      }
      if (body.condition.broadcaster_user_id !== USERS.streamer)
        return refusal(403, "subscription missing proper authorization");
      if (body.type === "channel.chat.message_delete") return { status: 202, json: { data: [{}] } };
      if (body.type !== "channel.chat.message" || body.condition.user_id !== USERS.helperbot) violations.push(body);
      subscribed = sessions.get(body.transport.session_id);
      fake.subscriptions++;
      return { status: 202, json: { data: [{}] } };
    });

  const fake = {
    transports: { http, webSocket },
    config: {
      token: "oauth:access-0",
      refreshToken: "refresh-0",
      clientId: "app",
      channels: ["#Streamer"],
      apiUrl: "https://twitch.test/helix",
      authUrl: "https://twitch.test/oauth2",
      socketUrl: "wss://twitch.test/ws",
    },
    to: "streamer",
    auth,
    emit,
    subscriptions: 0,
    whispers: [],
    hearsWhispers: false,
    whisper: (login, text) =>
      Effect.suspend(() => {
        const event = {
          whisper_id: `w${++lastId}`,
          from_user_id: USERS[login],
          from_user_login: login,
          whisper: { text },
        };
        const payload = { subscription: { type: "user.whisper.message" }, event };
        return fake.hearsWhispers ? emit("notification", payload) : Effect.void;
      }),
    filtersDuplicates: false,
    /** A drop code, or a whole response. */
    answerNext: (answer) => scripted.push(answer),
    say: (text, fields = {}) => Effect.as(emit("notification", { event: chat("ada", text, fields) }), undefined),
    visible: () => sent,
    violations: () => violations,
  };
  return fake;
};
