import { createPrivateKey, sign } from "node:crypto";
import * as Effect from "effect/Effect";
import * as Queue from "effect/Queue";

/** From the worked example in QQ's documentation. */
const SECRET = "DG5g3B4j9X2KOErG";
const ED25519_PKCS8 = Buffer.from("302e020100300506032b657004220420", "hex");
const key = Buffer.concat([ED25519_PKCS8, Buffer.from(SECRET + SECRET)]);
const signingKey = createPrivateKey({ key, format: "der", type: "pkcs8" });

const refusal = (code, status = 400) => ({ status, json: { code, message: "refused: https://words.example" } });

export const fakeQq = (mode, keys = {}) =>
  Effect.map(Effect.clock, (clock) => {
    const now = () => clock.unsafeCurrentTimeMillis();
    const [messages, violations, heard, dispatched, greetings] = [[], [], new Map(), [], []];
    const knobs = { refuse: [], loseAnswers: 0, streamLifeMs: 600_000, loseLastFrame: false, onResume: undefined };
    let [serial, sessions, outgoing] = [0, 0, undefined];

    const spend = ({ msg_id, msg_seq }) => {
      if (msg_id === undefined) return undefined;
      const { closesAt, used } = heard.get(msg_id);
      if (used.has(msg_seq)) return refusal(40054005);
      if (now() > closesAt || used.size >= 4) return refusal(now() > closesAt ? 304103 : 40034128);
      used.add(msg_seq);
      return undefined;
    };
    const create = (body, shown) => {
      if (Buffer.byteLength(shown.text) > 3600) violations.push("too long");
      messages.push({ id: `out.${++serial}!`, at: now(), sequence: body.msg_seq, native: body.keyboard, ...shown });
      return { json: { id: messages.at(-1).id } };
    };

    const stream = (body) => {
      if (
        body.input_mode !== "replace" ||
        !body.content_raw ||
        !body.msg_id ||
        (body.index === 0) === "stream_msg_id" in body
      ) {
        violations.push("a malformed frame");
      }
      const shown = { text: body.content_raw, open: body.input_state === 1, index: body.index };
      if (body.index === 0) return spend(body) ?? create(body, shown);
      const message = messages.find(({ id }) => id === body.stream_msg_id);
      if (body.msg_seq !== message.sequence) violations.push("a stream changed its sequence number");
      if (!shown.open && knobs.loseLastFrame) {
        knobs.loseLastFrame = false;
        return "reset";
      }
      if (now() > message.at + knobs.streamLifeMs) return refusal(40034020);
      if (!message.open || !shown.text.startsWith(message.text)) return refusal(40007, 404);
      if (body.index <= message.index) return refusal(40054005);
      Object.assign(message, shown);
      return { json: { id: message.id } };
    };

    const serve = ({ method, url: { pathname: path }, headers, body }) => {
      if (path === "/token") {
        return body.clientSecret === SECRET
          ? { json: { access_token: "access", expires_in: "7200" } }
          : refusal(100016, 200);
      }
      if (path === "/file") return { body: `bytes, with ${headers.authorization ?? "no token"}` };
      if (headers.authorization !== "QQBot access") return refusal(11243, 401);
      if (path === "/users/@me") return { json: { id: "1" } };
      if (path === "/gateway") return { json: { url: "wss://qq.test/websocket" } };
      if (knobs.refuse.length > 0) return refusal(...knobs.refuse.shift());
      if (/^\/(channels|dms)\//.test(path)) {
        const unknown = Object.keys(body).filter(
          (name) => !["content", "image", "file_image", "msg_id"].includes(name),
        );
        violations.push(...unknown.map((name) => `a guild message has no ${name}`));
        return create(body, {
          path,
          text: body.content ?? "",
          repliesTo: body.msg_id,
          hasFile: !!(body.image ?? body.file_image),
        });
      }
      const [, , scope, , resource, id] = path.split("/").map(decodeURIComponent);
      if (resource === "stream_messages") return scope === "users" ? stream(body) : refusal(11253);
      if (resource === "files") {
        if (body.srv_send_msg !== false || !body.url === !body.file_data) violations.push("a malformed upload");
        if (body.file_data && Buffer.from(body.file_data, "base64").length > 5_242_880) violations.push("too large");
        return { json: { file_info: `${body.file_type} ${body.url ?? "upload"}` } };
      }
      if (method === "DELETE") {
        const message = messages.find((one) => one.id === id && !one.deleted);
        if (message === undefined) return { status: 404 };
        message.deleted = now() < message.at + 120_000;
        return message.deleted ? {} : refusal(40064004);
      }
      const labels = body.keyboard?.content.rows.map(({ buttons }) => buttons[0].render_data.label) ?? [];
      if (labels.some((label) => [...label].length > 10)) violations.push("a label that is too long");
      const text = { 0: body.content, 2: body.markdown?.content, 7: body.media && "" }[body.msg_type];
      const file = body.media?.file_info;
      const answer =
        spend(body) ??
        create(body, { scope, text, file, type: body.msg_type, hasFile: !!file, hasButtons: !!body.keyboard });
      return knobs.loseAnswers-- > 0 ? "reset" : answer;
    };

    const session = (peer) =>
      Effect.gen(function* () {
        const queue = yield* Queue.unbounded();
        yield* Effect.forkScoped(
          Effect.forever(Effect.flatMap(queue.take, (value) => peer.send(JSON.stringify(value)))),
        );
        yield* queue.offer({ op: 10, d: { heartbeat_interval: 40_000 } });
        while (true) {
          const { op, d } = JSON.parse(yield* peer.receive);
          if (op === 1) yield* queue.offer({ op: 11 });
          else {
            if (d.token !== "QQBot access") return yield* peer.close(4004);
            if (op === 2) knobs.intents = d.intents;
            greetings.push(op === 2 ? "identify" : "resume");
            if (op === 6 && knobs.onResume) return yield* peer.close(knobs.onResume);
            if (op === 2)
              dispatched.splice(0, dispatched.length, { op: 0, s: 1, t: "READY", d: { session_id: `s${++sessions}` } });
            else if (d.session_id !== `s${sessions}`) violations.push("a resume of an unknown session");
            else dispatched.push({ op: 0, s: dispatched.length + 1, t: "RESUMED", d: "" });
            yield* queue.offerAll(dispatched.slice(d.seq ?? 0));
            outgoing = queue;
          }
        }
      });

    const emit = (t, data) =>
      Effect.sync(() => {
        const payload = { op: 0, id: `${t}:${++serial}`, s: dispatched.length + 1, t, d: data };
        if (mode === "socket") return void outgoing?.unsafeOffer(dispatched[dispatched.push(payload) - 1]);
        const body = JSON.stringify(payload);
        const signature = sign(null, Buffer.from(`1700000000${body}`), signingKey).toString("hex");
        return { body, headers: { "x-signature-timestamp": "1700000000", "x-signature-ed25519": signature } };
      });
    const speak = (type, windowMs, fields) =>
      Effect.suspend(() => {
        const id = `ROBOT1.0_${++serial}!`;
        heard.set(id, { closesAt: now() + windowMs, used: new Set() });
        return emit(type, { id, timestamp: new Date(now()).toISOString(), ...fields });
      });

    return {
      knobs,
      greetings,
      emit,
      transports: { http: (request) => Effect.sync(() => serve(request)), webSocket: () => session },
      config: {
        appId: "11111111",
        appSecret: SECRET,
        apiUrl: "https://qq.test",
        tokenUrl: "https://qq.test/token",
        mode,
        ...keys,
      },
      to: "user:ADA",
      visible: () => messages.filter(({ deleted }) => !deleted),
      violations: () => violations,
      say: (content, fields = {}) =>
        speak("C2C_MESSAGE_CREATE", 3_600_000, { content, author: { user_openid: "ADA" }, ...fields }),
      sayInGuild: (type, fields) =>
        speak(type, 300_000, { guild_id: "18", channel_id: "100", author: { id: "1234", username: "ada" }, ...fields }),
      sayInGroup: (content, type = "GROUP_AT_MESSAGE_CREATE", mentions = undefined) =>
        speak(type, 300_000, { content, mentions, group_openid: "G1", author: { member_openid: "ADA" } }),
    };
  });
