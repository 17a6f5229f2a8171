import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  AppleMessages,
  bareEmoji,
  beforeSend,
  type DeliveryError,
  type MessageLiveAdapter,
  type MessageSendAdapter,
  type MessageTarget,
  maybe,
  notSent,
  type OutboundPart,
  type OwnMessages,
  type PartReceipt,
  path,
} from "../../sdk/index.js";
import type { ServerApi } from "./api.js";
import { Message } from "./inbound.js";

const Sent = Schema.Struct({ data: Schema.Struct({ guid: maybe(Schema.String) }) });

/** The server answers once the message is in its database, and waits two minutes for that, or twenty for a file. */
const TEXT_TIMEOUT_MS = 130_000;
const UPLOAD_TIMEOUT_MS = 21 * 60_000;

/** Long enough for AppleScript to send. */
const UNCONFIRMED_TIMEOUT_MS = 15_000;

/** What the login learned about the server. */
export interface ServerFeatures {
  privateApi: boolean;
  /** From macOS 26 on, every direct chat's guid begins with `any`. */
  unifiedChats: boolean;
  /** From macOS 13 on, a message can be edited or unsent. */
  edits: boolean;
}

const chatGuidOf = ({ id, nativeChannelId }: MessageTarget, { unifiedChats }: ServerFeatures): string =>
  nativeChannelId ?? `${unifiedChats ? "any" : "iMessage"};-;${id}`;

/** AppleScript cannot start a chat under `any`. Under `iMessage` it can, but the server then never sees it arrive. */
const isFirstUnified = (
  api: ServerApi,
  target: MessageTarget,
  server: ServerFeatures,
): Effect.Effect<boolean, DeliveryError> =>
  target.nativeChannelId || !server.unifiedChats
    ? Effect.succeed(false)
    : api.call({ method: "GET", path: path`/chat/${chatGuidOf(target, server)}` }, Schema.Unknown).pipe(
        Effect.as(false),
        Effect.catchAll((error) => (error.kind === "not_found" ? Effect.succeed(true) : beforeSend(error))),
      );

/** The first send of a unified chat is not waited for. The lookup in history settles it. */
const post = (
  api: ServerApi,
  part: OutboundPart,
  server: ServerFeatures,
  isFirst: boolean,
): Effect.Effect<PartReceipt, DeliveryError> => {
  const { privateApi } = server;
  const { target, attachment, content } = part;
  const replyToId = privateApi ? part.replyToId : undefined;
  const fields = {
    chatGuid: isFirst ? `iMessage;-;${target.id}` : chatGuidOf(target, server),
    tempGuid: part.key,
    // Only AppleScript can write to someone who has no chat yet.
    method: privateApi && (target.nativeChannelId || replyToId) ? "private-api" : "apple-script",
    ...(replyToId && { selectedMessageGuid: replyToId }),
  };
  const upload = (name: string, file: Blob): FormData => {
    const form = new FormData();
    for (const [field, value] of Object.entries({ ...fields, name })) form.set(field, value);
    form.set("attachment", file, name);
    return form;
  };
  const request =
    attachment && content
      ? {
          path: "/message/attachment",
          body: { multipart: upload(AppleMessages.fileName(attachment), content) },
          timeoutMs: UPLOAD_TIMEOUT_MS,
        }
      : {
          path: "/message/text",
          body: { json: { ...fields, message: part.text } },
          timeoutMs: isFirst ? UNCONFIRMED_TIMEOUT_MS : TEXT_TIMEOUT_MS,
        };
  return Effect.mapBoth(api.call({ method: "POST", ...request }, Sent), {
    onSuccess: ({ data }) => ({ platformMessageId: data.guid, replyToId }),
    onFailure: (error) =>
      error.missing === "message" ? notSent("not_found", error.message, { missing: "quote" }) : error,
  });
};

export const makeSend = (api: ServerApi, own: OwnMessages, server: ServerFeatures): MessageSendAdapter => ({
  timeoutMs: TEXT_TIMEOUT_MS,
  send: (part) =>
    Effect.flatMap(isFirstUnified(api, part.target, server), (isFirst) =>
      own.track(part, post(api, part, server, isFirst)),
    ),

  // The chat is matched here and not by the server, since its guid may name another service than was asked for.
  reconcileUnknownSend: (part) =>
    own.find(part, (after) =>
      Effect.map(api.query({ after, sort: "ASC", limit: 1000 }, Message), (rows) =>
        rows
          .filter(({ isFromMe, error }) => isFromMe && !error)
          .filter(({ chats = [] }) =>
            chats.some(({ guid }) => guid === part.target.id || guid.toLowerCase().endsWith(`;-;${part.target.id}`)),
          )
          .map((row) => ({
            id: row.guid,
            text: AppleMessages.textOf(row.text),
            timestamp: row.dateCreated,
            hasFile: Boolean(row.attachments?.length),
          })),
      ),
    ),

  react: ({ target }, { messageId, emoji }) => {
    const [reaction] = [...AppleMessages.TAPBACKS].find(([, tapback]) => bareEmoji(tapback) === bareEmoji(emoji)) ?? [];
    if (reaction === undefined) {
      return notSent("invalid_payload", `A tapback is one of ${[...AppleMessages.TAPBACKS.values()].join(" ")}`);
    }
    const json = { chatGuid: chatGuidOf(target, server), selectedMessageGuid: messageId, reaction };
    return api.call({ method: "POST", path: "/message/react", body: { json } }, Schema.Unknown);
  },
});

// There is no `stopTyping`: the server's route for it starts the indicator again.
export const makeLive = (api: ServerApi, server: ServerFeatures): MessageLiveAdapter => ({
  typing: ({ target }) =>
    api.call({ method: "POST", path: path`/chat/${chatGuidOf(target, server)}/typing` }, Schema.Unknown),
});
