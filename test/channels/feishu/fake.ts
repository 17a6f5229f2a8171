import { createCipheriv, createHash, randomBytes } from "node:crypto";
import * as Effect from "effect/Effect";
import * as Queue from "effect/Queue";
import { decodeFrame, encodeFrame, headerOf } from "../../../src/channels/feishu/frames.js";

export const ENCRYPT_KEY = "feishu-encrypt-key";
export const CHAT = "oc_chat";
const ok = (data = {}) => ({ json: { code: 0, data } });
const refusal = (code, status = 400, msg = "refused: with words of the message") => ({ status, json: { code, msg } });

export const sealed = (event) => {
  const iv = randomBytes(16);
  const cipher = createCipheriv("aes-256-cbc", createHash("sha256").update(ENCRYPT_KEY).digest(), iv);
  const encrypt = Buffer.concat([iv, cipher.update(JSON.stringify(event)), cipher.final()]).toString("base64");
  const body = JSON.stringify({ encrypt });
  const signature = createHash("sha256").update(`1700000000nonce${ENCRYPT_KEY}${body}`).digest("hex");
  const headers = {
    "x-lark-request-timestamp": "1700000000",
    "x-lark-request-nonce": "nonce",
    "x-lark-signature": signature,
  };
  return { body, headers };
};

/** An event in two frames, the second first. */
export const framesOf = (event) => {
  const bytes = Buffer.from(JSON.stringify(event));
  return [1, 0].map((seq) => {
    const headers = Object.entries({ type: "event", message_id: event.header.event_id, sum: "2", seq: String(seq) });
    return encodeFrame({
      SeqID: "18446744073709551615",
      LogID: "9007199254740993",
      service: 7,
      method: 1,
      headers: headers.map(([key, value]) => ({ key, value })),
      payload: seq === 0 ? bytes.subarray(0, 99) : bytes.subarray(99),
    });
  });
};

const shownBy = (card) => ({
  text: card.body.elements[0]?.content ?? "",
  native: card,
  mentions: card.body.elements[0]?.content?.match(/(?<=<at id=)\w+/g) ?? [],
  hasButtons: card.body.elements.some(({ tag }) => tag === "button"),
  card,
});

export const fakeFeishu = (mode, keys = {}) =>
  Effect.map(Effect.clock, (clock) => {
    const now = () => clock.unsafeCurrentTimeMillis();
    const [messages, violations, reactions, comments, unacknowledged] = [[], [], new Set(), [], new Map()];
    const [cards, chatOf] = [
      new Map(),
      new Map([
        ["om_root", CHAT],
        ["om_elsewhere", "oc_other"],
      ]),
    ];
    const knobs = {
      refuse: [],
      wholeComment: false,
      commentsDown: false,
      connections: 0,
      answersPings: true,
      loseFinal: false,
    };
    let [serial, outgoing] = [0, undefined];

    const content = (type, json) => {
      const value = JSON.parse(json);
      if (type === "text") return { text: value.text };
      if (type === "post") {
        const rows = value.zh_cn.content;
        return { rows, text: rows.map((row) => row.map(({ text }) => text).join("")).join("\n") };
      }
      if (type !== "interactive") return { text: "", hasFile: "image_key" in value || "file_key" in value };
      return value.type === "card"
        ? { cardId: value.data.card_id, ...shownBy(cards.get(value.data.card_id).card) }
        : shownBy(value);
    };

    const create = (body, place) => {
      if (!(body.uuid?.length <= 50)) violations.push("a missing or overlong uuid");
      if (Buffer.byteLength(JSON.stringify(body)) > (body.msg_type === "text" ? 150_000 : 30_000))
        violations.push("too large");
      const first = messages.find(({ uuid, at }) => uuid === body.uuid && now() < at + 3_600_000);
      if (first) return ok({ message_id: first.id });
      const id = `om_${++serial}`;
      chatOf.set(id, CHAT);
      messages.push({
        id,
        type: body.msg_type,
        uuid: body.uuid,
        at: now(),
        edits: 0,
        ...place,
        ...content(body.msg_type, body.content),
      });
      return ok({ message_id: id });
    };

    const onMessage = (method, id, action, body) => {
      const message = messages.find((one) => one.id === id);
      if (!chatOf.has(id) || message?.deleted) return refusal(230011);
      if (method === "GET") return action ? { body: `bytes of ${id}` } : ok({ items: [{ chat_id: chatOf.get(id) }] });
      if (action === "reply") return create(body, body.reply_in_thread ? { threadId: id } : { replyToId: id });
      if (action === "reactions") return ok({ count: reactions.add(id + body.reaction_type.emoji_type).size });
      if (method === "DELETE") message.deleted = true;
      else if ((method === "PATCH") !== (message.type === "interactive")) return refusal(230001);
      else if (method === "PUT" && ++message.edits > 20) return refusal(230072);
      else Object.assign(message, content(message.type, body.content));
      return ok();
    };

    const onCard = (id, element, body) => {
      const entity = cards.get(id);
      if (!(body.sequence > entity.sequence)) return refusal(300317);
      if (element && (!entity.card.config.streaming_mode || now() > entity.at + 600_000)) return refusal(300309);
      entity.sequence = body.sequence;
      if (element) entity.card.body.elements.find(({ element_id }) => element_id === element).content = body.content;
      else entity.card = JSON.parse(body.card.data);
      Object.assign(
        messages.find(({ cardId }) => cardId === id),
        shownBy(entity.card),
      );
      if (element || !knobs.loseFinal) return ok();
      knobs.loseFinal = false;
      return "reset";
    };

    const onComment = (method, commentId, body) => {
      if (method === "GET") {
        const elements = [
          { type: "person", text_run: null },
          { type: "text_run", text_run: { text: " is this right?" } },
        ];
        return knobs.commentsDown ? { status: 503 } : ok({ items: [{ reply_id: "71", content: { elements } }] });
      }
      if (commentId === "batch_query") {
        return ok({
          items: body.comment_ids.filter((id) => id !== "404").map(() => ({ is_whole: !!knobs.wholeComment })),
        });
      }
      if (commentId === "404" || (commentId && knobs.wholeComment)) return refusal(1069302);
      comments.push({ commentId, text: (body.reply_list?.replies[0] ?? body).content.elements[0].text_run.text });
      return ok(commentId ? { reply_id: "72" } : { comment_id: "80" });
    };

    const serve = ({ method, url, headers, body }) => {
      const [, , , , resource, id, action, extra] = url.pathname.split("/");
      if (url.pathname === "/callback/ws/endpoint") {
        return ok({ URL: "wss://feishu.test/ws?service_id=7", ClientConfig: { PingInterval: 120 } });
      }
      if (resource === "tenant_access_token") {
        if (!body.app_id.startsWith("cli_")) return refusal(10003, 200);
        return body.app_secret === "feishu-secret"
          ? { json: { code: 0, tenant_access_token: "t-1", expire: 7200 } }
          : refusal(10014, 200);
      }
      if (headers.authorization !== "Bearer t-1") return refusal(99991663);
      if (resource === "info") return { json: { code: 0, bot: { open_id: "ou_bot" } } };
      if (url.pathname.includes("/contact/v3/users/")) return ok({ user: { name: "Ada" } });
      if (knobs.refuse.length > 0)
        return { ...refusal(...knobs.refuse.shift()), headers: { "x-ogw-ratelimit-reset": "7" } };
      if (action === "comments") return onComment(method, extra, body);
      if (resource === "images")
        return body.image_type && body.image ? ok({ image_key: `img_${++serial}` }) : refusal(234001);
      if (resource === "files")
        return body.file_type && body.file_name && body.file ? ok({ file_key: `file_${++serial}` }) : refusal(234001);
      if (resource === "cards" && id) return onCard(id, extra, body);
      if (resource === "cards") {
        cards.set(String(++serial), { card: JSON.parse(body.data), sequence: 0, at: now() });
        return ok({ card_id: String(serial) });
      }
      if (id) return onMessage(method, id, action, body);
      if (url.searchParams.get("receive_id_type") !== (body.receive_id.startsWith("oc_") ? "chat_id" : "open_id"))
        return refusal(230001);
      return create(body, {});
    };

    const session = (peer) =>
      Effect.gen(function* () {
        knobs.connections++;
        const queue = yield* Queue.unbounded();
        outgoing = queue;
        yield* queue.offerAll(unacknowledged.values());
        yield* Effect.forkScoped(
          Effect.forever(Effect.flatMap(queue.take, (event) => Effect.forEach(framesOf(event), peer.send))),
        );
        while (true) {
          const frame = decodeFrame(yield* peer.receive);
          if (headerOf(frame, "type") === "ping") {
            if (knobs.answersPings)
              yield* peer.send(encodeFrame({ ...frame, headers: [{ key: "type", value: "pong" }] }));
            continue;
          }
          if (String(frame.LogID) !== "9007199254740993") violations.push("an acknowledgement changed its frame's id");
          const id = headerOf(frame, "message_id");
          if (JSON.parse(Buffer.from(frame.payload)).code === 200) unacknowledged.delete(id);
          else yield* Effect.forkScoped(Effect.delay(queue.offer(unacknowledged.get(id)), "15 seconds"));
        }
      });

    const envelope = (event_type, event) => ({
      schema: "2.0",
      header: { event_id: `event-${++serial}`, event_type },
      event,
    });
    const emit = (type, event) =>
      Effect.sync(() => {
        const whole = envelope(type, event);
        if (mode === "webhook") return sealed(whole);
        unacknowledged.set(whole.header.event_id, whole);
        outgoing?.unsafeOffer(whole);
        return undefined;
      });

    return {
      knobs,
      comments,
      emit,
      envelope,
      transports: { http: (request) => Effect.sync(() => serve(request)), webSocket: () => session },
      config: {
        appId: "cli_a",
        appSecret: "feishu-secret",
        apiUrl: "https://feishu.test",
        webhookSecret: ENCRYPT_KEY,
        mode,
        ...keys,
      },
      to: CHAT,
      threadId: "om_root",
      visible: () => messages.filter(({ deleted }) => !deleted),
      reactions: () => [...reactions],
      violations: () => violations,
      press: ({ token, message, isOption }) =>
        emit("card.action.trigger", {
          operator: { open_id: "ou_ada" },
          context: { open_message_id: message.id, open_chat_id: CHAT },
          action: isOption ? { option: token, value: { direct: true } } : { value: { choice: token, direct: true } },
        }),
      say: (text, fields = {}) =>
        Effect.suspend(() => {
          const message = {
            message_id: `om_${++serial}`,
            create_time: String(now()),
            chat_id: CHAT,
            chat_type: "p2p",
            message_type: "text",
            content: JSON.stringify(typeof text === "string" ? { text } : text),
            ...fields,
          };
          chatOf.set(message.message_id, CHAT);
          return emit("im.message.receive_v1", {
            sender: { sender_type: "user", sender_id: { open_id: "ou_ada" } },
            message,
          });
        }),
    };
  });
