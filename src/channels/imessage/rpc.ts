// The imsg program: how it is started, what its errors mean, and how its history is read.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import {
  type DeliveryError,
  type JsonRpc,
  lenient,
  maybe,
  maybeSent,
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
      Schema.Struct({
        transfer_name: Text,
        mime_type: Text,
        total_bytes: maybe(Schema.Int),
        original_path: Text,
        path: Text,
      }),
    ),
  ),
  balloon_bundle_id: Text,
  poll: lenient(
    Schema.Struct({ kind: Text, question: Text, options: maybe(Schema.Array(Schema.Struct({ text: Text }))) }),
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

const BUSY = -32000;
const DATABASE_UNAVAILABLE = -32002;
/** An earlier send never finished. imsg refuses every later one until it is restarted. */
const SENDS_BLOCKED = -32004;

const isDetailed = Schema.is(Schema.Struct({ detail: Schema.String, disposition: Schema.optional(Schema.String) }));

const sendsBlocked = (): DeliveryError =>
  notSent("transient", "imsg is stuck on an earlier send, and is being restarted");

/** Older versions give the detail as a string. It can quote the message, so it is never passed on. */
const classify = ({ code, data }: RpcError): DeliveryError | undefined => {
  const { detail, disposition } = isDetailed(data)
    ? data
    : { detail: typeof data === "string" ? data : "", disposition: undefined };
  if (code === SENDS_BLOCKED) return sendsBlocked();
  if (code === BUSY) return notSent("transient", "imsg is busy");
  if (disposition !== undefined && disposition !== "not_started")
    return maybeSent("imsg cannot tell whether it was sent");
  if (/Full Disk Access|permissionDenied|authorization denied/.test(detail)) {
    return notSent("permission", "imsg cannot read Messages. Give Full Disk Access to the program that runs Waybill");
  }
  if (code === DATABASE_UNAVAILABLE) {
    return notSent(
      "transient",
      "imsg cannot open the Messages database. Check chatDb, and give Full Disk Access to the program that runs Waybill",
    );
  }
  if (/Not authori[sz]ed to send Apple events|-1743\b/.test(detail)) {
    return notSent("permission", "imsg may not control Messages. Allow it under Privacy & Security, Automation");
  }
  if (/Can.t get (chat id|buddy|participant)|-1728\b/.test(detail)) {
    return notSent("not_found", "Messages knows no such chat or person", { missing: "conversation" });
  }
  return disposition === undefined ? undefined : notSent("transient", "imsg failed before it began to send");
};

/** Its notifications fail once sends are blocked, which ends the source and so restarts the program. */
export const start = Effect.fnUntraced(function* ({
  program,
  chatDb,
}: IMessageConfig): Effect.fn.Return<JsonRpc, DeliveryError, Processes | Scope.Scope> {
  const blocked = yield* Effect.makeLatch();
  const rpc = yield* spawnJsonRpc(
    { program, args: ["rpc", ...(chatDb ? ["--db", chatDb] : [])] },
    {
      label: "imsg",
      install: "On a Mac: brew install steipete/tap/imsg",
      classify: (error) => {
        if (error.code === SENDS_BLOCKED) blocked.unsafeOpen();
        return classify(error);
      },
    },
  );
  return { ...rpc, notifications: Effect.raceFirst(rpc.notifications, blocked.whenOpen(Effect.suspend(sendsBlocked))) };
});

const CANNOT_TELL_SMS =
  "This imsg cannot tell an iMessage from an SMS, whose sender can be forged: update it, or set allowSms";

/** The service that carried a message, if Messages knows it. With an imsg that cannot say, messages wait for a newer one. */
export const serviceOf = (rpc: JsonRpc, guid: string): Effect.Effect<string | undefined, DeliveryError> =>
  rpc.call("message.send_status", { guid }, Schema.Struct({ service: Text }), CALL_TIMEOUT_MS).pipe(
    Effect.map(({ service }) => service),
    Effect.catchIf(
      ({ kind }) => kind === "unknown",
      ({ message }) =>
        message.includes("has no method") ? notSent("unknown", CANNOT_TELL_SMS) : Effect.succeed(undefined),
    ),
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
