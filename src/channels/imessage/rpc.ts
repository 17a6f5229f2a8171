// The imsg program: how it is started, what its errors mean, and how its history is read.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import {
  type DeliveryError,
  type JsonRpc,
  maybe,
  notSent,
  type Processes,
  type RpcError,
  spawnJsonRpc,
} from "../../sdk/index.js";
import type { IMessageConfig } from "./config.js";

const Text = maybe(Schema.String);

export const Message = Schema.Struct({
  id: Schema.Int,
  guid: Schema.NonEmptyString,
  chat_guid: Text,
  chat_name: Text,
  sender: Text,
  sender_name: Text,
  destination_caller_id: Text,
  is_from_me: Schema.Boolean,
  text: Text,
  created_at: Schema.Date,
  thread_originator_guid: Text,
  reply_to_text: Text,
  reply_to_sender: Text,
  attachments: maybe(
    Schema.Array(
      Schema.Struct({ transfer_name: Text, mime_type: Text, total_bytes: maybe(Schema.Int), original_path: Text }),
    ),
  ),
  is_reaction: maybe(Schema.Boolean),
  is_reaction_add: maybe(Schema.Boolean),
  reaction_emoji: Text,
  reacted_to_guid: Text,
});
export type Message = typeof Message.Type;

const Chat = Schema.Struct({ id: Schema.Int, identifier: Text, guid: Text });
const Chats = Schema.Struct({ chats: Schema.Array(Chat) });

/**
 * imsg serves one request at a time, so any call may wait behind a slow send. The core applies its own send timeout.
 */
export const CALL_TIMEOUT_MS = 20 * 60_000;

const classify = ({ data }: RpcError): DeliveryError | undefined => {
  const detail = typeof data === "string" ? data : "";
  if (/Full Disk Access|permissionDenied|authorization denied/.test(detail)) {
    return notSent("permission", "imsg cannot read Messages. Give Full Disk Access to the program that runs Waybill");
  }
  if (/Not authori[sz]ed to send Apple events/.test(detail)) {
    return notSent("permission", "imsg may not control Messages. Allow it under Privacy & Security, Automation");
  }
  return /Can.t get (chat id|buddy|participant)/.test(detail)
    ? notSent("not_found", "Messages knows no such chat or person", { missing: "conversation" })
    : undefined;
};

export const start = ({
  program,
  chatDb,
}: IMessageConfig): Effect.Effect<JsonRpc, DeliveryError, Processes | Scope.Scope> =>
  spawnJsonRpc(
    { program, args: ["rpc", ...(chatDb ? ["--db", chatDb] : [])] },
    { label: "imsg", classify, install: "On a Mac: brew install steipete/tap/imsg" },
  );

/** The most recently active first. */
export const listChats = (rpc: JsonRpc, limit: number): Effect.Effect<ReadonlyArray<typeof Chat.Type>, DeliveryError> =>
  Effect.map(rpc.call("chats.list", { limit }, Chats, CALL_TIMEOUT_MS), ({ chats }) => chats);

/** Newest first. Each row is decoded by the caller's own schema. */
export const readHistory = <A, I>(
  rpc: JsonRpc,
  params: { readonly chat_id: number; readonly limit: number; readonly start?: string },
  row: Schema.Schema<A, I>,
): Effect.Effect<ReadonlyArray<A>, DeliveryError> =>
  Effect.map(
    rpc.call(
      "messages.history",
      { ...params, attachments: true },
      Schema.Struct({ messages: Schema.Array(row) }),
      CALL_TIMEOUT_MS,
    ),
    ({ messages }) => messages,
  );
