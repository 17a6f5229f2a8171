// Mattermost's REST API and WebSocket, as far as the channel uses them.
import * as Effect from "effect/Effect";

const idOf = (name) => String(name).padStart(26, "a");
export const BOT = idOf("bot");
export const PERSON = idOf("nn");
export const ROOM = idOf("room");
export const DM = idOf("dm");
export const ROOT = idOf("root");
const KEY_LIFE_MS = 30_000;

const refuse = (status, id) => ({ status, json: { id, message: "Refused", status_code: status } });

export const makeMattermost = (now) => {
  const posts = [
    { id: ROOT, channel_id: ROOM, user_id: PERSON, root_id: "", message: "@waybill old", create_at: now() - 5000 },
  ];
  const deleted = [];
  const keys = new Map();
  const files = new Map();
  const reactions = new Set();
  const calls = [];
  const violations = [];
  const staged = [];
  const socket = { connections: 0, deaf: false, peer: undefined };
  let serial = 0;

  const find = (id) => posts.find((post) => post.id === id);
  const typeOf = (channel) => (channel === DM ? "D" : "O");

  const publish = (fields) => {
    const create_at = Math.max(now(), (posts.at(-1)?.create_at ?? 0) + 1);
    const post = {
      id: idOf(++serial),
      channel_id: ROOM,
      user_id: PERSON,
      root_id: "",
      type: "",
      props: {},
      create_at,
      ...fields,
    };
    posts.push(post);
    const data = { post: JSON.stringify(post), channel_type: typeOf(post.channel_id), sender_name: "@ann" };
    const frame = JSON.stringify({ event: "posted", data });
    return Effect.as(Effect.ignore(socket.peer && !socket.deaf ? socket.peer.send(frame) : Effect.void), post);
  };

  const fits = ({ message }) => [...message].length <= 16_383 || !violations.push("a message that is too long");

  const create = (_, { pending_post_id, props, root_id = "", file_ids = [], ...post }) => {
    if (![ROOM, DM].includes(post.channel_id)) return refuse(403, "api.context.permissions.app_error");
    const earlier = keys.get(pending_post_id);
    if (earlier && now() < earlier.at + KEY_LIFE_MS) return { status: 201, json: earlier.post };
    if (root_id && find(root_id)?.root_id !== "") return refuse(400, "api.post.create_post.root_id.app_error");
    if (!fits(post)) return refuse(400, "model.post.is_valid.message_length.app_error");
    if (file_ids.some((id) => files.get(id) !== post.channel_id)) violations.push("a file of another channel");
    return Effect.map(
      publish({ ...post, root_id, file_ids, user_id: BOT, props: { ...props, from_bot: "true" } }),
      (json) => {
        if (pending_post_id) keys.set(pending_post_id, { post: json, at: now() });
        return { status: 201, json };
      },
    );
  };

  const routes = {
    "GET /users/me": () => ({ json: { id: BOT, username: "waybill" } }),
    "GET /users/me/channels": () => ({
      json: [ROOM, DM].map((id) => ({
        id,
        type: typeOf(id),
        last_post_at: posts.findLast((post) => post.channel_id === id)?.create_at ?? 0,
      })),
    }),
    "GET /users/:": (id) =>
      id === PERSON ? { json: { id, username: "ann" } } : refuse(404, "app.user.missing_account.const"),
    "GET /posts/:": (id) => (find(id) ? { json: find(id) } : refuse(404, "app.post.get.app_error")),
    "POST /users/me/typing": () => ({ json: { status: "OK" } }),
    "POST /channels/direct": (_, pair) => (pair.includes(BOT) ? { status: 201, json: { id: DM } } : refuse(403, "")),
    "GET /channels/:/posts": (id, _, query) => {
      if (query.has("since")) {
        const changed = [...posts, ...deleted].filter(
          (post) => post.channel_id === id && (post.update_at ?? post.create_at) > Number(query.get("since")),
        );
        return {
          json: {
            order: changed.map((post) => post.id),
            posts: Object.fromEntries(changed.map((post) => [post.id, post])),
          },
        };
      }
      const size = Math.min(Number(query.get("per_page")), 200);
      const start = size * Number(query.get("page"));
      const page = posts
        .filter((post) => post.channel_id === id)
        .reverse()
        .slice(start, start + size);
      // The roots of replies come along, outside the order.
      const withRoots = [...page, ...page.flatMap((post) => find(post.root_id) ?? [])];
      return {
        json: {
          order: page.map((post) => post.id),
          posts: Object.fromEntries(withRoots.map((post) => [post.id, post])),
        },
      };
    },
    "GET /channels/:": (id) => ({ json: { id, type: typeOf(id) } }),
    "GET /posts/:/thread": (id, _, query) => {
      const thread = posts.filter(
        (post) => post.id === id || (post.root_id === id && post.id !== query.get("fromPost")),
      );
      return {
        json: {
          order: thread.map((post) => post.id),
          posts: Object.fromEntries(thread.map((post) => [post.id, post])),
        },
      };
    },
    "POST /posts": create,
    "PUT /posts/:/patch": (id, patch) =>
      find(id) && fits(patch)
        ? { json: Object.assign(find(id), patch) }
        : refuse(403, "api.context.permissions.app_error"),
    "DELETE /posts/:": (id) =>
      find(id)
        ? posts.splice(posts.indexOf(find(id)), 1) && { json: { status: "OK" } }
        : refuse(404, "app.post.get.app_error"),
    "POST /reactions": (_, json) => {
      if (json.user_id !== BOT) return refuse(403, "api.reaction.save_reaction.user_id.app_error");
      if (!find(json.post_id)) return refuse(403, "api.context.permissions.app_error");
      if (!/^[\w+-]{1,64}$/.test(json.emoji_name)) return refuse(400, "model.reaction.is_valid.emoji_name.app_error");
      reactions.add(`${json.post_id} ${json.emoji_name}`);
      return { json };
    },
    "POST /files": (_, form) => {
      if (!(form.files instanceof Blob)) return refuse(400, "api.context.invalid_body_param.app_error");
      const id = idOf(++serial);
      files.set(id, form.channel_id);
      return { status: 201, json: { file_infos: [{ id }] } };
    },
    "GET /files/:": () => ({ body: "bytes" }),
  };

  const serve = ({ method, url, headers, body }) => {
    if (headers.authorization !== "Bearer secret-token") return refuse(401, "api.context.session_expired.app_error");
    const [id] = url.pathname.match(/[a-z0-9]{26}/) ?? [];
    const route = `${method} ${url.pathname.replace("/chat/api/v4", "").replace(id, ":")}`;
    calls.push({ route, body, at: now() });
    const found = staged.findIndex((entry) => entry.route === route);
    return found === -1 ? routes[route](id, body, url.searchParams) : staged.splice(found, 1)[0].response;
  };

  const session = (connection) =>
    Effect.gen(function* () {
      Object.assign(socket, { connections: socket.connections + 1, deaf: false, peer: connection });
      yield* connection.send('{"event":"hello","data":{},"seq":0}');
      while (true) {
        const { seq, action } = JSON.parse(yield* connection.receive);
        if (!(seq > 0) || action !== "ping") violations.push("a request that the socket does not take");
        if (!socket.deaf) yield* connection.send(JSON.stringify({ status: "OK", seq_reply: seq }));
      }
    });

  return {
    transports: {
      http: (request) =>
        Effect.suspend(() => {
          const answer = serve(request);
          return Effect.isEffect(answer) ? answer : Effect.succeed(answer);
        }),
      webSocket: ({ url, headers }) =>
        url === "wss://mm.test/chat/api/v4/websocket" && headers.authorization === "Bearer secret-token"
          ? session
          : "refuse",
    },
    config: {
      apiUrl: "https://mm.test/chat",
      token: "secret-token",
      webhookUrl: "https://bot.test/hooks/mm",
      commandTokens: ["slash-token"],
    },
    to: ROOM,
    threadId: ROOT,
    visible: () =>
      posts
        .filter((post) => post.user_id === BOT)
        .map((post) => ({
          ...post,
          text: post.message,
          native: post.props.attachments,
          hasButtons: post.props.attachments?.[0]?.actions.length > 0,
          mentions: /@(ann|here|all|channel)\b/.test(post.message) ? [PERSON] : [],
          threadId: post.root_id || undefined,
          hasFile: post.file_ids.length > 0,
          metadata: post.props.waybill_origin,
        })),
    typing: () => calls.filter(({ route }) => route.endsWith("typing")).length,
    say: (message, fields) => Effect.suspend(() => Effect.asVoid(publish({ message, ...fields }))),
    press: ({ token, message: { id, channel_id, native }, isOption }) =>
      Effect.sync(() => {
        const { context } = native[0].actions.find(({ type }) => type === (isOption ? "select" : "button")).integration;
        const chosen = { ...context, [isOption ? "selected_option" : "token"]: token };
        return {
          body: { user_id: PERSON, channel_id, post_id: id, trigger_id: `trigger-${++serial}`, context: chosen },
        };
      }),
    command: (name, text, token = "slash-token") =>
      Effect.sync(() => ({
        headers: { "content-type": "application/x-www-form-urlencoded" },
        body: String(
          new URLSearchParams({
            command: `/${name}`,
            text,
            token,
            user_id: PERSON,
            channel_id: ROOM,
            trigger_id: `trigger-${++serial}`,
          }),
        ),
      })),
    reactions: () => [...reactions],
    react: (emoji_name) =>
      Effect.suspend(() => {
        const reaction = JSON.stringify({ user_id: PERSON, post_id: ROOT, emoji_name, create_at: now() });
        return socket.peer.send(
          JSON.stringify({ event: "reaction_added", data: { reaction }, broadcast: { channel_id: ROOM } }),
        );
      }),
    violations: () => violations,
    posts,
    socket,
    /** These two change the store, and tell no socket. */
    edit: (post, message) => {
      deleted.push({ ...post, id: idOf(++serial), original_id: post.id, delete_at: now(), update_at: now() });
      Object.assign(post, { message, edit_at: now(), update_at: now() });
    },
    remove: (post) =>
      deleted.push({ ...posts.splice(posts.indexOf(post), 1)[0], message: "", delete_at: now(), update_at: now() }),
    forgetKeys: () => keys.clear(),
    callsTo: (name) => calls.filter(({ route }) => route === name),
    answerOnce: (route, response) => staged.push({ route, response }),
    refuseOnce: (route, status, id) => staged.push({ route, response: refuse(status, id) }),
  };
};
