// The Cloud API. Requests are held to Meta's OpenAPI file, and to the limits that it leaves out.
import { createHmac } from "node:crypto";
import * as Effect from "effect/Effect";
import { loadSpec } from "../../support/spec.js";

export const ALICE = "15550000002";
export const NUMBER_ID = "106540352242922123";
const CONFIG = { token: "EAAtoken", phoneNumberId: NUMBER_ID, webhookSecret: "app-secret", verifyToken: "verify-me" };

// Each half of an allOf forbids the other's fields, so the file as published takes no message at all.
export const spec = loadSpec("whatsapp-business-messaging-api_v23.0.yaml", (node) => {
  for (const member of node.allOf ?? []) delete member.additionalProperties;
});

/** The file predates user ids, and gives this path no way to mark a message read. */
const problemsIn = ({ method, url, body }) => {
  if (spec === undefined) return [];
  if (body?.status) return spec.schema("#/components/schemas/MarkMessageRequestPayload", body);
  const known = body?.recipient ? { ...body, to: body.recipient } : body;
  return spec.request({ method, path: url.pathname, body: body?.file ? { ...body, file: "" } : known });
};

const UPLOAD_TYPES =
  /^(audio\/(aac|amr|mpeg|mp4|ogg)|image\/(jpeg|png|webp)|video\/(mp4|3gpp)|text\/plain|application\/(pdf|msword|vnd\.(ms-|openxml).*))$/;
const MEDIA = ["image", "video", "audio", "document"];
export const metaError = (code, status = 400) => ({ status, json: { error: { code, message: "about the secret" } } });

export const cloudPlatform = Effect.map(Effect.clock, (clock) => {
  const fake = {
    posts: [],
    answers: [],
    mediaUrl: "https://lookaside.fbsbx.com/file",
    hosts: new Set(),
    afterSend: undefined,
  };
  const violations = [];
  let [typing, ids] = [0, 0];
  const must = (kept, rule) => kept || violations.push(rule);

  const wordsOf = (post) => post.text?.body ?? post.interactive?.body.text ?? post[post.type].caption ?? "";
  const accept = (body) => {
    if (body.status) return { json: { success: ++typing > 0 } };
    if (fake.answers.length > 0) return fake.answers.shift();
    must(wordsOf(body).length <= (body.type === "text" ? 4096 : 1024), "too long");
    must(body.recipient_type !== "group" || !body.interactive, "an interactive message in a group");
    must(!body.audio?.caption, "a caption on audio");
    must(body.biz_opaque_callback_data.length <= 512, "too much callback data");
    const id = `wamid.out${++ids}`;
    fake.posts.push({ ...body, id });
    return fake.afterSend?.() ?? { json: { messages: [{ id }] } };
  };
  const route = (request) => {
    const { url, headers, body } = request;
    fake.hosts.add(url.host);
    if (headers.authorization !== `Bearer ${CONFIG.token}`) return metaError(190, 401);
    if (url.href === fake.mediaUrl) return { body: "bytes" };
    const [, , id, edge] = url.pathname.split("/");
    if (id === "555") return { json: { url: fake.mediaUrl } };
    if (id !== NUMBER_ID) return metaError(100);
    violations.push(...problemsIn(request));
    if (edge === "messages") return accept(body);
    must(edge === undefined || (body.file.size > 0 && body.file.type === body.type), "an upload needs a typed file");
    if (edge === "media" && !UPLOAD_TYPES.test(body.type)) return metaError(100);
    return { json: { id: edge === "media" ? "777" : id } };
  };

  const hook = (value, phone_number_id = NUMBER_ID) => {
    const changes = [
      { field: "messages", value: { metadata: { phone_number_id, display_phone_number: "15550000001" }, ...value } },
    ];
    const body = JSON.stringify({ object: "whatsapp_business_account", entry: [{ id: "1", changes }] });
    const signature = createHmac("sha256", CONFIG.webhookSecret).update(body).digest("hex");
    return { body, headers: { "content-type": "application/json", "x-hub-signature-256": `sha256=${signature}` } };
  };
  const message = (fields) => {
    const timestamp = String(Math.floor(clock.unsafeCurrentTimeMillis() / 1000));
    return { id: `wamid.in${++ids}`, from: ALICE, timestamp, ...fields };
  };
  const contacts = [{ wa_id: ALICE, profile: { name: "Alice" } }];
  return Object.assign(fake, {
    hook,
    message,
    status: ({ id, biz_opaque_callback_data }, status, errors) =>
      hook({ statuses: [{ id, status, biz_opaque_callback_data, errors }] }),
    config: CONFIG,
    to: `+${ALICE}`,
    transports: { http: (request) => Effect.sync(() => route(request)) },
    say: (body) => Effect.sync(() => hook({ contacts, messages: [message({ type: "text", text: { body } })] })),
    visible: () =>
      fake.posts
        .filter(({ reaction }) => !reaction)
        .map((post) => ({
          id: post.id,
          text: wordsOf(post),
          native: post.interactive,
          replyToId: post.context?.message_id,
          hasFile: MEDIA.includes(post.type),
          hasButtons: post.type === "interactive",
        })),
    press: ({ token: id, message: pressed }) =>
      Effect.sync(() => {
        const type = `${pressed.native.type}_reply`;
        const fields = {
          type: "interactive",
          context: { id: pressed.id },
          interactive: { type, [type]: { id, title: "x" } },
        };
        return hook({ contacts, messages: [message(fields)] });
      }),
    reactions: () => fake.posts.filter(({ reaction }) => reaction),
    typing: () => typing,
    violations: () => violations,
  });
});
