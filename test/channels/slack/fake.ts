// Slack's Web API, Events API and Socket Mode, as far as the channel uses them.
import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import * as Effect from "effect/Effect";
import { specPath } from "../../support/required.js";

export const BOT = "U0BOT";
export const PERSON = "U0ANN";
export const ROOM = "C0ROOM";
export const DM = "D0ANN";
export const ROOT = "1700000000.000100";
export const ALL_SCOPES = [
  ...["channels", "groups", "mpim", "im"].flatMap((kind) => [`${kind}:history`, `${kind}:read`]),
  ...["chat:write", "im:write", "files:read", "files:write", "reactions:write", "users:read"],
];
export const SECRET = "signing-secret";
const UNDESCRIBED = [
  "conversations.open",
  "conversations.info",
  "files.delete",
  "files.info",
  "users.info",
  "users.conversations",
  "reactions.add",
  "chat.postEphemeral",
  "views.open",
  "assistant.threads.setSuggestedPrompts",
  "assistant.threads.setTitle",
];

/** The arguments that Slack's method reference lists. */
const references = new Map();
const argumentsOf = (method) => {
  if (!references.has(method)) {
    const path = UNDESCRIBED.includes(method) ? undefined : specPath(`slack/methods/${method}.json`);
    references.set(method, path && JSON.parse(readFileSync(path, "utf8")).args);
  }
  return references.get(method);
};

export const signed = (body, at, type = "application/json") => {
  const seconds = String(Math.floor(at / 1000));
  const signature = `v0=${createHmac("sha256", SECRET).update(`v0:${seconds}:${body}`).digest("hex")}`;
  return {
    body,
    headers: { "content-type": type, "x-slack-request-timestamp": seconds, "x-slack-signature": signature },
  };
};

const refuse = (error, more = {}) => ({ ok: false, error, ...more });
const elementsOf = ({ blocks }) =>
  blocks
    ?.filter(({ type }) => type === "rich_text")
    .flatMap(({ elements }) => elements.flatMap((section) => section.elements)) ?? [];
const FORM = "application/x-www-form-urlencoded";

export const makeSlack = (
  now,
  { mode = "webhook", scopes = ALL_SCOPES, pageSize = 200, inThread = false, behindMs = 0 } = {},
) => {
  const messages = [{ channel: ROOM, ts: ROOT, user: PERSON, text: "root" }];
  const uploads = new Map();
  const calls = [];
  const reactions = new Set();
  const statuses = new Map();
  const violations = [];
  const refusals = [];
  const lost = new Set();
  const unacknowledged = new Map();
  const ephemerals = [];
  let modal = null;
  let peer = null;
  let serial = 0;

  const nextTs = () => `${Math.floor((now() - behindMs) / 1000)}.${String(++serial).padStart(6, "0")}`;
  const find = ({ channel, ts }) => messages.find((message) => message.channel === channel && message.ts === ts);
  const forbid = (why, error) => violations.push(why) && refuse(error);

  const add = ({ channel, thread_ts }, fields) => {
    // A reply to a message that is gone lands in the conversation, and one to a reply lands in its thread.
    const parent = thread_ts && find({ channel, ts: thread_ts });
    const message = { channel, ts: nextTs(), thread_ts: parent?.thread_ts ?? parent?.ts, user: BOT, ...fields };
    messages.push(message);
    return { ok: true, channel, ts: message.ts, message };
  };

  const withContent = ({ text, blocks: json, attachments }, apply) => {
    const blocks = [...JSON.parse(json), ...JSON.parse(attachments ?? "[]").flatMap((attachment) => attachment.blocks)];
    if (blocks.length > 50 || blocks.filter(({ type }) => type === "table").length > 1)
      return forbid("too many blocks", "invalid_blocks");
    const buttons = blocks.find(({ type }) => type === "actions")?.elements ?? [];
    if (buttons.length > 25 || buttons.some((button) => button.text?.text.length > 75)) return refuse("invalid_blocks");
    if (elementsOf({ blocks }).some((element) => element.text === ""))
      return forbid("an empty element", "invalid_blocks");
    if (Buffer.byteLength(text) > 4000) return forbid("too long to edit", "msg_too_long");
    return apply({ text, blocks });
  };

  const page = (
    { channel, oldest = 0, latest = Number.POSITIVE_INFINITY, inclusive, cursor = 0, include_all_metadata },
    all,
  ) => {
    const needed = channel.startsWith("D") ? "im:history" : "channels:history";
    if (!scopes.includes(needed)) return refuse("missing_scope", { needed });
    const inRange = ({ ts }) =>
      (Number(ts) > Number(oldest) && Number(ts) < Number(latest)) || (inclusive && [oldest, latest].includes(ts));
    const listed = all.filter((message, index) => inRange(message) || (index === 0 && all.parent));
    const end = Number(cursor) + pageSize;
    return {
      ok: true,
      messages: listed.slice(Number(cursor), end).map((message) => ({
        ...message,
        latest_reply: messages.findLast(({ thread_ts }) => thread_ts === message.ts)?.ts,
        metadata: include_all_metadata
          ? message.metadata
          : message.metadata && { event_type: message.metadata.event_type },
      })),
      has_more: end < listed.length,
      response_metadata: { next_cursor: end < listed.length ? String(end) : "" },
    };
  };

  const whileStreaming = (params, change) => {
    const message = find(params);
    if (!message) return refuse("message_not_found");
    if (!message.streaming) return refuse("message_not_in_streaming_state");
    return Object.assign(message, change(message)) && { ok: true };
  };

  const methods = {
    "auth.test": () => ({ ok: true, user_id: BOT, team_id: "T0TEAM" }),
    "apps.connections.open": () => ({ ok: true, url: "wss://wss.slack.test/link?ticket=1" }),
    "conversations.open": () => ({ ok: true, channel: { id: DM } }),
    "conversations.info": ({ channel }) =>
      channel === ROOM ? { ok: true, channel: { name: "general" } } : refuse("channel_not_found"),
    "users.info": ({ user }) =>
      user === PERSON
        ? { ok: true, user: { name: "ann", profile: { real_name: "Ann Lee" } } }
        : refuse("user_not_found"),
    "users.conversations": () =>
      scopes.includes("channels:read") ? { ok: true, channels: [{ id: ROOM }, { id: DM }] } : refuse("missing_scope"),
    "files.info": ({ file }) => ({ ok: true, file: { url_private: `https://files.slack.com/files-pri/T1-${file}/a` } }),
    "chat.postMessage": (params) =>
      withContent(params, (content) => {
        const metadata = JSON.parse(params.metadata);
        return add(params, { ...content, metadata: /^[\w-]+$/.test(metadata.event_type) ? metadata : undefined });
      }),
    "chat.postEphemeral": (params) =>
      withContent(params, (content) => ephemerals.push({ ...content, privateTo: params.user }) && { ok: true }),
    "views.open": ({ view }) => {
      modal = JSON.parse(view);
      return modal.title.text.length > 24 || modal.private_metadata.length > 3000
        ? forbid("a bad modal", "invalid_arguments")
        : { ok: true };
    },
    "assistant.threads.setSuggestedPrompts": () => ({ ok: true }),
    "assistant.threads.setTitle": () => ({ ok: true }),
    "chat.update": (params) => {
      const message = find(params);
      if (!message) return refuse("message_not_found");
      if (message.streaming) return forbid("an edit of an open stream", "streaming_state_conflict");
      return withContent(params, (content) => Object.assign(message, content) && { ok: true });
    },
    "chat.delete": (params) =>
      find(params) ? messages.splice(messages.indexOf(find(params)), 1) && { ok: true } : refuse("message_not_found"),
    "reactions.add": ({ channel, timestamp, name }) => {
      if (!find({ channel, ts: timestamp })) return refuse("message_not_found");
      if (!/^[a-z0-9_+'-]+(::skin-tone-[2-6])?$/.test(name)) return refuse("invalid_name");
      return reactions.size < reactions.add(`${timestamp} ${name}`).size ? { ok: true } : refuse("already_reacted");
    },
    "assistant.threads.setStatus": ({ channel_id, thread_ts, status }) =>
      find({ channel: channel_id, ts: thread_ts })
        ? statuses.set(thread_ts, status) && { ok: true }
        : refuse("invalid_thread_ts"),
    "chat.startStream": (params) =>
      params.thread_ts && params.recipient_user_id && params.recipient_team_id
        ? add(params, { text: params.markdown_text ?? "", streaming: true })
        : forbid("a stream with no thread or recipient", "missing_recipient_user_id"),
    "chat.appendStream": (params) => whileStreaming(params, ({ text }) => ({ text: text + params.markdown_text })),
    "chat.stopStream": (params) => whileStreaming(params, () => ({ streaming: false })),
    "conversations.history": (params) =>
      page(params, messages.filter(({ channel, thread_ts }) => channel === params.channel && !thread_ts).reverse()),
    "conversations.replies": (params) => {
      const parent = find(params);
      if (!parent) return refuse("thread_not_found");
      const replies = messages.filter(({ thread_ts }) => thread_ts === params.ts);
      return page(params, Object.assign([parent, ...replies], { parent: true }));
    },
    "files.getUploadURLExternal": ({ length }) => {
      const file_id = `F${++serial}`;
      uploads.set(file_id, { length: Number(length) });
      return { ok: true, file_id, upload_url: `https://files.slack.com/upload/${file_id}` };
    },
    "files.completeUploadExternal": ({ files, channel_id, thread_ts }) => {
      const [{ id }] = JSON.parse(files);
      if (!uploads.get(id)?.whole) return forbid("a file that is not uploaded, or is shared already", "file_not_found");
      uploads.delete(id);
      return add({ channel: channel_id, thread_ts }, { text: "", files: [{ id }] }) && { ok: true };
    },
  };

  const serve = ({ url, headers, body }) => {
    const name = url.pathname.split("/").at(-1);
    if (url.host === "files.slack.com") {
      if (!uploads.has(name)) return headers.authorization === "Bearer xoxb-1" ? { body: "bytes" } : { body: "<html>" };
      if (headers.authorization) violations.push("a token sent with an upload");
      uploads.get(name).whole = body.size === uploads.get(name).length;
      return { body: "OK" };
    }
    if (url.host === "hooks.slack.com") return calls.push({ method: "response_url", ...body }) && { body: "ok" };
    if (url.host !== "slack.com") return violations.push(`a request to ${url.host}`) && "refuse";
    const token = name === "apps.connections.open" ? "xapp-1" : "xoxb-1";
    if (headers.authorization !== `Bearer ${token}`) return { json: refuse("invalid_auth") };
    const params = body ?? {};
    calls.push({ method: name, ...params });
    const known = argumentsOf(name);
    for (const given of Object.keys(params)) if (known && !known[given]) violations.push(`${name} has no ${given}`);
    for (const [wanted, { required }] of Object.entries(known ?? {})) {
      if (required && params[wanted] === undefined) violations.push(`${name} needs ${wanted}`);
    }
    const staged = refusals.findIndex(({ method }) => method === name);
    if (staged !== -1) return refusals.splice(staged, 1)[0].response;
    if (lost.delete(name)) return methods[name](params) && "reset";
    const date = new Date(now() - behindMs).toUTCString();
    return { json: methods[name](params), headers: { "x-oauth-scopes": scopes.join(","), date } };
  };

  /** Gives the request to post, or in Socket Mode sends it, now and on each connection until it is acknowledged. */
  const deliver = (payload) =>
    Effect.suspend(() => {
      const json = JSON.stringify(payload);
      const isPress = ["block_actions", "view_submission"].includes(payload.type);
      if (payload.command && mode === "webhook")
        return Effect.succeed(signed(new URLSearchParams(payload).toString(), now(), FORM));
      if (mode === "webhook") {
        const form = new URLSearchParams({ payload: json }).toString();
        return Effect.succeed(isPress ? signed(form, now(), FORM) : signed(json, now()));
      }
      const envelope_id = `envelope-${++serial}`;
      unacknowledged.set(
        envelope_id,
        JSON.stringify({ envelope_id, type: isPress ? "interactive" : "events_api", payload }),
      );
      return Effect.ignore(peer?.send(unacknowledged.get(envelope_id)) ?? Effect.void);
    });

  const emit = (event) => deliver({ type: "event_callback", team_id: "T0TEAM", event_id: `Ev${++serial}`, event });

  const post = (fields) => {
    const message = { type: "message", channel: ROOM, user: PERSON, ts: nextTs(), ...fields };
    messages.push(message);
    return message;
  };

  const session = (connection) =>
    Effect.gen(function* () {
      peer = connection;
      yield* connection.send('{"type":"hello"}');
      for (const envelope of unacknowledged.values()) yield* connection.send(envelope);
      while (true) unacknowledged.delete(JSON.parse(yield* connection.receive).envelope_id);
    });

  return {
    transports: { http: (request) => Effect.sync(() => serve(request)), webSocket: () => session },
    config: { token: "xoxb-1", ...(mode === "socket" ? { appToken: "xapp-1" } : { webhookSecret: SECRET }) },
    to: ROOM,
    threadId: ROOT,
    visible: () =>
      [...messages.filter(({ user }) => user === BOT), ...ephemerals].map((message) => ({
        ...message,
        text: message.blocks
          ? elementsOf(message)
              .map(({ text, url }) => text ?? url)
              .join("")
          : message.text,
        mrkdwn: message.text,
        native: message.blocks,
        mentions: elementsOf(message).flatMap(({ user_id }) => user_id ?? []),
        threadId: message.thread_ts,
        hasFile: message.files !== undefined,
        hasButtons: message.blocks?.length > 1,
        metadata: message.metadata?.event_payload,
      })),
    say: (text) => Effect.suspend(() => emit(post({ text, thread_ts: inThread ? ROOT : undefined }))),
    press: ({ token: value, message: { channel, ts, thread_ts }, isOption }) =>
      Effect.suspend(() =>
        deliver({
          type: "block_actions",
          trigger_id: `trigger-${++serial}`,
          user: { id: PERSON, team_id: "T0TEAM" },
          channel: { id: channel },
          message: { ts, thread_ts },
          actions: [{ ...(isOption ? { selected_option: { value } } : { value }), action_ts: nextTs() }],
        }),
      ),
    submit: (entries) =>
      Effect.suspend(() => {
        const inputs = modal.blocks
          .filter(({ type }) => type === "input")
          .map(({ block_id, label, element }) => {
            const entered = entries[label.text];
            const selected_option = element.options?.find(({ text }) => text.text === entered);
            return [
              block_id,
              { [element.action_id]: element.options ? { selected_option } : { value: entered ?? null } },
            ];
          });
        const view = { ...modal, id: "V1", state: { values: Object.fromEntries(inputs) } };
        return deliver({ type: "view_submission", trigger_id: `trigger-${++serial}`, user: { id: PERSON }, view });
      }),
    command: (name, text, channel_id = ROOM) =>
      Effect.suspend(() => {
        const about = { trigger_id: `trigger-${++serial}`, response_url: "https://hooks.slack.com/commands/1" };
        return deliver({ command: `/${name}`, text, channel_id, user_id: PERSON, team_id: "T0TEAM", ...about });
      }),
    reactions: () => [...reactions],
    typing: () => calls.filter(({ method }) => method === "assistant.threads.setStatus").length,
    statuses,
    violations: () => violations,
    messages,
    unacknowledged,
    post,
    emit,
    deliver,
    frame: (value) => Effect.suspend(() => peer.send(JSON.stringify(value))),
    callsTo: (name) => calls.filter(({ method }) => method === name),
    loseAnswerOnce: (method) => lost.add(method),
    answerOnce: (method, response) => refusals.push({ method, response }),
  };
};
