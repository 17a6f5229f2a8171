// `imsg rpc` 0.9, over a Messages database.
import { readFileSync } from "node:fs";
import * as Effect from "effect/Effect";
import { jsonRpcSession } from "../../support/fakeJsonRpc.js";

export const ALICE = "+15550000002";
export const OWN_HANDLE = "me@example.com";
export const GROUP = "iMessage;+;chat42";
export const SMS = `SMS;-;${ALICE}`;

const CHATS = [`iMessage;-;${ALICE}`, GROUP, SMS].map((guid, at) => ({
  id: at + 1,
  guid,
  identifier: guid.split(";")[2],
}));

export const imsgPlatform = Effect.map(Effect.clock, (clock) => {
  const fake = {
    rows: [],
    calls: [],
    answers: [],
    peer: undefined,
    givesIds: true,
    afterSend: undefined,
    denied: false,
    overflowAfter: -1,
    services: {},
  };
  const violations = [];
  let [watchedTo, guids] = [0, 0];

  const flush = () => {
    for (const message of fake.peer?.open ? fake.rows.filter(({ id }) => id > watchedTo) : []) {
      if (fake.overflowAfter-- === 0) {
        fake.peer.notify("watch.overflow", { subscription: 1, resume_after_rowid: watchedTo, terminal: true });
        fake.peer = undefined;
        return;
      }
      watchedTo = message.id;
      fake.peer.notify("message", { subscription: 1, message });
    }
  };
  const insert = (fields) => {
    const { id: chat_id, guid: chat_guid } = CHATS.find(({ guid }) => guid === fields.chat_guid) ?? CHATS[0];
    const created_at = new Date(clock.unsafeCurrentTimeMillis()).toISOString();
    const id = fake.rows.length + 1;
    const parties = { sender: ALICE, is_from_me: false, destination_caller_id: OWN_HANDLE };
    fake.rows.push({
      id,
      guid: `GUID-${++guids}`,
      chat_id,
      chat_guid,
      created_at,
      ...parties,
      attachments: [],
      ...fields,
    });
    flush();
    return fake.rows.at(-1);
  };
  const newestIn = (chat) => fake.rows.findLast(({ chat_id }) => chat_id === chat.id)?.id ?? 0;

  const methods = {
    "chats.list": ({ limit }) => {
      if (fake.denied)
        throw {
          code: -32002,
          message: "Database unavailable",
          data: { detail: "chat.db requires Full Disk Access permission", retryable: true },
        };
      return {
        chats: CHATS.filter(newestIn)
          .sort((a, b) => newestIn(b) - newestIn(a))
          .slice(0, limit),
      };
    },
    "messages.history": ({ chat_id, limit = 50, start = "" }) => ({
      messages: fake.rows
        .filter((row) => row.chat_id === chat_id && row.created_at >= start)
        .reverse()
        .slice(0, limit),
    }),
    "message.send_status": ({ guid }) => {
      if (fake.isOld) throw { code: -32601, message: "Method not found" };
      return { ok: true, guid, service: guid in fake.services ? fake.services[guid] : "iMessage" };
    },
    "watch.subscribe": ({ since_rowid }, peer) => {
      fake.peer = peer;
      watchedTo = since_rowid || fake.rows.length;
      flush();
      return { subscription: 1 };
    },
    send: ({ to, chat_guid, text = "", file, transport }) => {
      if (!to === !chat_guid || (!text && !file)) violations.push("a send needs one address and some content");
      if (transport !== "applescript") violations.push("a transport that can send twice");
      if (fake.answers.length > 0) throw fake.answers.shift();
      const attachments = file ? [{ original_path: file, bytes: readFileSync(file) }] : [];
      const { id, guid } = insert({
        ...(chat_guid && { chat_guid }),
        text: file ? "\uFFFC" : text,
        is_from_me: true,
        attachments,
      });
      fake.afterSend?.(text);
      return fake.givesIds && !file ? { ok: true, id, guid } : { ok: true };
    },
  };
  return Object.assign(fake, {
    insert,
    config: {},
    to: ALICE,
    transports: { spawn: ({ program }) => (program === "imsg" ? jsonRpcSession(methods, fake.calls) : "missing") },
    say: (text) => Effect.sync(() => void insert({ text })),
    visible: () =>
      fake.rows.filter((row) => row.is_from_me).map((row) => ({ ...row, hasFile: row.attachments.length > 0 })),
    violations: () => violations,
  });
});
