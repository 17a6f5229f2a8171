// The qa harness with a webhook that takes inbound events as an adapter would give them.
import * as Effect from "effect/Effect";
import { onQa } from "../harness.js";

export const ROOM = { kind: "group", id: "room" };
export const THREAD = { kind: "group", id: "room", threadId: "t" };

export const said = (id, text, { sender = "you", target = { kind: "direct", id: sender }, ...more } = {}) => ({
  kind: "message",
  key: id,
  message: { id, text, sender: { id: sender }, target, ...more },
});

export const edited = (id, text, more?) => ({ ...said(id, text, more), kind: "edit", key: `${id} ${text}` });
export const deleted = (messageIds, more?) => ({ kind: "delete", key: `delete ${messageIds}`, messageIds, ...more });
export const fileOf = (bytes, more?) => ({ kind: "file", ref: Buffer.from(bytes).toString("base64"), ...more });

const webhook = ({ body }, receiver) => Effect.as(receiver.accept(JSON.parse(body.toString())), {});

/** `receive` has further members for the adapter. `w.arrive` delivers its events in one batch. */
export const withEvents = (name, given, body) =>
  onQa(
    name,
    () => {
      const { receive, ...options } = typeof given === "function" ? given() : given;
      return { ...options, adapter: { receive: { webhook, ...receive } } };
    },
    (w) => body({ ...w, arrive: (...events) => w.gateway.webhook("chat", { body: events }) }),
  );

/** What the session's people have said, as the next turn would read it. */
export const peopleSaid = (w) =>
  Effect.map(w.gateway.run(w.turns.at(-1).transcript), (entries) =>
    entries.filter(({ role }) => role === "user").map(({ text }) => text),
  );
