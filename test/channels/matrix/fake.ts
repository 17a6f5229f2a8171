// A small homeserver, which checks each request against the Matrix spec. Where the spec is silent it follows Synapse,
// and servers.test.ts runs the same tests against both.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { loadSpec } from "../../support/spec.js";

const API = `whoami sync room_send redaction rooms message_pagination typing joining keys cross_signing to_device
  content-repo authed-content-repo relations`.split(/\s+/);
export const spec = loadSpec(API.map((name) => `matrix/data/api/client-server/${name}.yaml`));
const filterSpec = loadSpec("matrix/data/api/client-server/definitions/sync_filter.yaml");
const pageFilterSpec = loadSpec("matrix/data/api/client-server/definitions/room_event_filter.yaml");
const eventSpecs = new Map();

const contentProblems = (type, content) => {
  const name = type === "m.room.message" ? `${type}$${content.msgtype}` : type;
  if (!eventSpecs.has(name)) eventSpecs.set(name, loadSpec(`matrix/data/event-schemas/schema/${name}.yaml`));
  return eventSpecs.get(name)?.schema("#/properties/content", content) ?? [];
};

const problemsIn = ({ method, url, body }, path) => {
  const filter = url.searchParams.get("filter");
  const type = /\/send\/([^/]+)/.exec(path)?.[1];
  return [
    ...(spec?.request({
      method,
      path: path === "/upload" ? "/media/v3/upload" : path,
      query: url.searchParams,
      body: method === "GET" ? undefined : body,
    }) ?? []),
    ...((filter && (path === "/sync" ? filterSpec : pageFilterSpec)?.schema("", JSON.parse(filter))) ?? []),
    ...(type ? contentProblems(type, body) : []),
  ];
};

export const refusal = (status, errcode, more = {}) => ({ status, json: { errcode, error: errcode, ...more } });
const DAY = 86_400_000;

export const makeHomeserver = Effect.map(Clock.clockWith(Effect.succeed), (clock) => {
  const now = () => clock.unsafeCurrentTimeMillis();
  /** Room events, messages to devices and changes of device, in one order. A token is a position in it. */
  const stream = [];
  const sessions = new Map();
  const transactions = new Map();
  const media = new Map();
  const devices = {};
  const masterKeys = {};
  const oneTimeKeys = new Map();
  let changed = Effect.unsafeMakeLatch(false);

  const append = (item) => {
    stream.push(item);
    changed.unsafeOpen();
    changed = Effect.unsafeMakeLatch(false);
  };
  const eventsIn = (room, from = 0, to = stream.length) =>
    stream.slice(from, to).filter((item) => item.room_id === room);
  const stateOf = (room, type, key = "") => eventsIn(room).findLast((e) => e.type === type && e.state_key === key);
  const membership = (room, user) => stateOf(room, "m.room.member", user)?.content.membership;
  const post = (room_id, sender, type, content, state_key = undefined) => {
    const unsigned = { prev_content: state_key === undefined ? undefined : stateOf(room_id, type, state_key)?.content };
    const event_id = `$e/${stream.length}`;
    append({ room_id, event_id, sender, type, content, state_key, unsigned, origin_server_ts: now() });
    return event_id;
  };
  const setMember = (room, sender, user, value) =>
    post(room, sender, "m.room.member", { membership: value, displayname: user.slice(1).split(":")[0] }, user);
  const login = (name) => {
    const session = {
      user_id: `@${name}:hs.test`,
      device_id: `D${sessions.size}`,
      access_token: `token${sessions.size}`,
    };
    sessions.set(session.access_token, session);
    return session;
  };
  const createRoom = (creator, { invite = [], name = undefined, initial_state = [] } = {}) => {
    const room = `!r${stream.length}:hs.test`;
    setMember(room, creator, creator, "join");
    if (name) post(room, creator, "m.room.name", { name }, "");
    for (const { type, content } of initial_state) post(room, creator, type, content, "");
    for (const user of invite) setMember(room, creator, user, "invite");
    return room;
  };
  const redact = (id, sender) => {
    const event = stream.find(({ event_id }) => event_id === id);
    Object.assign(event, { content: {}, unsigned: { redacted_because: { sender } } });
    return post(event.room_id, sender, "m.room.redaction", { redacts: id });
  };
  const passes =
    ({ types = undefined, senders = undefined } = {}) =>
    (event) =>
      (types?.includes(event.type) ?? true) && (senders?.includes(event.sender) ?? true);
  const keysOf = ({ user_id, device_id }) => {
    if (!oneTimeKeys.has(user_id + device_id)) oneTimeKeys.set(user_id + device_id, []);
    return oneTimeKeys.get(user_id + device_id);
  };
  const mapValues = (record, change) =>
    Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));

  const sync = (me, query) => {
    const since = Number(query.get("since") ?? 0);
    const filter = JSON.parse(query.get("filter") ?? "{}").room?.timeline;
    const rooms = { join: {}, invite: {}, leave: {} };
    const fresh = stream.slice(Math.max(0, since - server.overlap));
    for (const room of new Set(fresh.flatMap((item) => item.room_id ?? []))) {
      const own = stateOf(room, "m.room.member", me.user_id);
      if (own?.content.membership === "invite" && fresh.includes(own))
        rooms.invite[room] = { invite_state: { events: [own] } };
      if (own?.content.membership !== "join") continue;
      const all = (fresh.includes(own) ? stream : fresh).filter((item) => item.room_id === room).filter(passes(filter));
      const events = all.slice(-(filter?.limit ?? 10));
      const timeline = { events, limited: events.length < all.length, prev_batch: String(stream.indexOf(events[0])) };
      rooms.join[room] = { timeline };
    }
    const unseen = stream.slice(since);
    return {
      next_batch: String(stream.length),
      rooms,
      to_device: { events: unseen.filter(({ to }) => to === me.user_id + me.device_id).map(({ event }) => event) },
      device_lists: { changed: unseen.flatMap((item) => item.devicesOf ?? []) },
      device_one_time_keys_count: { signed_curve25519: keysOf(me).length },
    };
  };

  const send = (me, room, type, content) => {
    const relation = content["m.relates_to"];
    if (Buffer.byteLength(JSON.stringify(content)) > 64_000) return refusal(413, "M_TOO_LARGE");
    if (relation?.rel_type && !eventsIn(room).some(({ event_id }) => event_id === relation.event_id)) {
      return refusal(400, "M_UNKNOWN", { error: "Can't send relation to unknown event" });
    }
    const same = (event) =>
      event.sender === me.user_id && JSON.stringify(event.content["m.relates_to"]) === JSON.stringify(relation);
    if (type === "m.reaction" && eventsIn(room).some(same)) return refusal(400, "M_DUPLICATE_ANNOTATION");
    return { json: { event_id: post(room, me.user_id, type, content) } };
  };

  const inRoom = (me, { method, url: { searchParams: query }, body }, [room, action, first, second]) => {
    const found = (value) => (value ? { json: value } : refusal(404, "M_NOT_FOUND"));
    if (action === "join" && membership(room, me.user_id)) {
      if (membership(room, me.user_id) !== "join") setMember(room, me.user_id, me.user_id, "join");
      return { json: { room_id: room } };
    }
    if (membership(room, me.user_id) !== "join") return refusal(403, "M_FORBIDDEN");
    if (action === "send") return send(me, room, first, body);
    if (action === "event") return found(eventsIn(room).find(({ event_id }) => event_id === first));
    if (action === "relations")
      return {
        json: {
          chunk: eventsIn(room)
            .filter(
              ({ content }) =>
                content?.["m.relates_to"]?.rel_type === second && content["m.relates_to"].event_id === first,
            )
            .reverse(),
        },
      };
    if (action === "redact") return { json: { event_id: redact(first, me.user_id) } };
    if (action === "invite") return { json: { event_id: setMember(room, me.user_id, body.user_id, "invite") } };
    if (action === "leave") return { json: { event_id: setMember(room, me.user_id, me.user_id, "leave") } };
    if (action === "typing") return { json: { calls: ++server.typing } };
    if (action === "state" && method === "PUT") return { json: { event_id: post(room, me.user_id, first, body, "") } };
    if (action === "state") return found(stateOf(room, first, second)?.content);
    if (action === "members") {
      const members = eventsIn(room).filter(({ type }) => type === "m.room.member");
      return { json: { chunk: [...new Map(members.map((event) => [event.state_key, event])).values()] } };
    }
    const older = eventsIn(room, Number(query.get("to") ?? 0), Number(query.get("from") ?? stream.length));
    const chunk = older
      .filter(passes(JSON.parse(query.get("filter") ?? "{}")))
      .reverse()
      .slice(0, Number(query.get("limit")));
    return { json: { chunk, end: chunk.length ? String(stream.indexOf(chunk.at(-1))) : undefined } };
  };

  const withKeys = (me, path, body) => {
    if (path === "/keys/upload") {
      if (body.device_keys) {
        devices[me.user_id] = { ...devices[me.user_id], [me.device_id]: body.device_keys };
        append({ devicesOf: me.user_id });
      }
      keysOf(me).push(...Object.entries(body.one_time_keys ?? {}));
      return { one_time_key_counts: { signed_curve25519: keysOf(me).length } };
    }
    if (path === "/keys/query") {
      return { device_keys: mapValues(body.device_keys, (_, user) => devices[user] ?? {}), master_keys: masterKeys };
    }
    if (path === "/keys/claim") {
      const claim = (user_id) => (_, device_id) => Object.fromEntries(keysOf({ user_id, device_id }).splice(0, 1));
      return { one_time_keys: mapValues(body.one_time_keys, (wanted, user) => mapValues(wanted, claim(user))) };
    }
    if (path === "/keys/device_signing/upload") masterKeys[me.user_id] = body.master_key;
    const signed = body[me.user_id]?.[me.device_id];
    if (signed) Object.assign(devices[me.user_id][me.device_id].signatures[me.user_id], signed.signatures[me.user_id]);
    return {};
  };

  const route = (me, request, path) =>
    Effect.gen(function* () {
      const { body, url } = request;
      const [, area, ...rest] = path.split("/").map(decodeURIComponent);
      if (area === "account") return { json: { user_id: me.user_id, device_id: me.device_id } };
      if (area === "createRoom") return { json: { room_id: createRoom(me.user_id, body) } };
      if (area === "keys") return { json: withKeys(me, path, body) };
      if (area === "rooms") return inRoom(me, request, rest);
      if (area === "sync") {
        const idle = url.searchParams.get("since") === String(stream.length);
        if (idle) yield* Effect.ignore(Effect.timeout(changed.await, Number(url.searchParams.get("timeout"))));
        return { json: sync(me, url.searchParams) };
      }
      if (area === "sendToDevice") {
        const deliver = (user) => (content, device) =>
          append({ to: user + device, event: { type: rest[0], sender: me.user_id, content } });
        mapValues(body.messages, (messages, user) => mapValues(messages, deliver(user)));
        return { json: {} };
      }
      if (area === "upload") {
        media.set(`f${media.size}`, request.raw);
        return { json: { content_uri: `mxc://hs.test/f${media.size - 1}` } };
      }
      return media.has(rest[2]) ? { body: media.get(rest[2]) } : refusal(404, "M_NOT_FOUND");
    });

  const http = (request) =>
    Effect.gen(function* () {
      const path = request.url.pathname.replace(/^\/_matrix\/(client\/v[13]|media\/v3)/, "");
      if (path === "/register" || path === "/login")
        return { json: login(request.body.username ?? request.body.identifier.user) };
      const me = sessions.get(request.headers.authorization?.replace("Bearer ", ""));
      if (me === undefined) return refusal(401, "M_UNKNOWN_TOKEN");
      if (me.user_id.startsWith("@bot")) server.violations.push(...problemsIn(request, path));
      const injected = server.intercept(request, path);
      if (injected) return injected;
      const id = /\/(send|redact|sendToDevice)\//.test(path) && me.device_id + path;
      const earlier = transactions.get(id);
      if (earlier && now() - earlier.at < DAY) return earlier.answer;
      const answer = yield* route(me, request, path);
      if (id && answer.status === undefined) transactions.set(id, { answer, at: now() });
      return answer;
    });

  /** Someone's messages as a client shows them: edits applied, and without what was redacted. */
  const shown = (room, sender) => {
    const own = eventsIn(room).filter((event) => event.sender === sender && event.content?.msgtype);
    const editOf = ({ event_id }) =>
      own.findLast(({ content }) => content["m.new_content"] && content["m.relates_to"].event_id === event_id);
    return own
      .filter(({ content }) => !content["m.new_content"])
      .map((event) => ({ ...event, latest: editOf(event)?.content["m.new_content"] ?? event.content }));
  };

  const server = {
    ...{ http, login, createRoom, setMember, post, redact, eventsIn, membership, shown, media },
    violations: [],
    typing: 0,
    /** Each sync repeats this many earlier events. */
    overlap: 0,
    intercept: (_request, _path) => undefined,
  };
  return server;
});
