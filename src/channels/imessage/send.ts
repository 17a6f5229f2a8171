import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  AppleMessages,
  type CurrentConnection,
  type DeliveryError,
  type JsonRpc,
  type MessageSendAdapter,
  type MessageTarget,
  maybe,
  type OutboundPart,
  type OwnMessage,
  type OwnMessages,
  type PartReceipt,
} from "../../sdk/index.js";
import { stage } from "./files.js";
import { CALL_TIMEOUT_MS, listChats, Message, readHistory } from "./rpc.js";

const Sent = Schema.Struct({ ok: Schema.Literal(true), guid: maybe(Schema.String) });
const RECENT_CHATS = 200;
const RECENT_MESSAGES = 500;

const post = (rpc: JsonRpc, part: OutboundPart): Effect.Effect<PartReceipt, DeliveryError> =>
  Effect.gen(function* () {
    const { target, attachment, content } = part;
    const params = {
      ...(target.nativeChannelId ? { chat_guid: target.nativeChannelId } : { to: target.id, service: "imessage" }),
      ...(attachment && content ? { file: yield* stage(attachment, content) } : { text: part.text }),
      // By default imsg tries its bridge and then resends by AppleScript, which could duplicate the message.
      transport: "applescript",
    };
    const { guid } = yield* rpc.call("send", params, Sent, CALL_TIMEOUT_MS);
    return { platformMessageId: guid };
  }).pipe(Effect.scoped);

/** One person can have several chats, one for each service. */
const sentTo = Effect.fnUntraced(function* (
  rpc: JsonRpc,
  target: MessageTarget,
  since: number,
): Effect.fn.Return<ReadonlyArray<OwnMessage>, DeliveryError> {
  const chats = (yield* listChats(rpc, RECENT_CHATS)).filter(
    ({ guid, identifier }) => guid === target.id || identifier?.toLowerCase() === target.id,
  );
  const start = new Date(since).toISOString();
  const histories = yield* Effect.forEach(chats, ({ id }) =>
    readHistory(rpc, { chat_id: id, start, limit: RECENT_MESSAGES }, Message),
  );
  return histories
    .flat()
    .filter((row) => row.is_from_me)
    .map((row) => ({
      id: row.guid,
      text: AppleMessages.textOf(row.text),
      timestamp: row.created_at.getTime(),
      hasFile: Boolean(row.attachments?.length),
    }));
});

export const makeSend = (current: CurrentConnection<JsonRpc>, own: OwnMessages): MessageSendAdapter => ({
  needsSource: true,
  timeoutMs: 60_000,
  send: (part) => Effect.flatMap(current.get, (rpc) => own.track(part, post(rpc, part))),
  reconcileUnknownSend: (part) =>
    own.find(part, (since) => Effect.flatMap(current.get, (rpc) => sentTo(rpc, part.target, since))),
});
