import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  AppleMessages,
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

const chatGuidOf = ({ id, nativeChannelId }: MessageTarget): string => nativeChannelId ?? `iMessage;-;${id}`;

/** Strips the variation selector, which only some keyboards add. */
const bare = (emoji: string): string => emoji.replaceAll("\uFE0F", "");

const post = (api: ServerApi, part: OutboundPart, privateApi: boolean): Effect.Effect<PartReceipt, DeliveryError> => {
  const { target, attachment, content } = part;
  const replyToId = privateApi ? part.replyToId : undefined;
  const fields = {
    chatGuid: chatGuidOf(target),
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
      : { path: "/message/text", body: { json: { ...fields, message: part.text } }, timeoutMs: TEXT_TIMEOUT_MS };
  return Effect.mapBoth(api.call({ method: "POST", ...request }, Sent), {
    onSuccess: ({ data }) => ({ platformMessageId: data.guid, replyToId }),
    onFailure: (error) =>
      error.missing === "message" ? notSent("not_found", error.message, { missing: "quote" }) : error,
  });
};

export const makeSend = (api: ServerApi, own: OwnMessages, hasPrivateApi: () => boolean): MessageSendAdapter => ({
  timeoutMs: TEXT_TIMEOUT_MS,
  send: (part) => own.track(part, post(api, part, hasPrivateApi())),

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
    const [reaction] = [...AppleMessages.TAPBACKS].find(([, tapback]) => bare(tapback) === bare(emoji)) ?? [];
    if (reaction === undefined) {
      return notSent("invalid_payload", `A tapback is one of ${[...AppleMessages.TAPBACKS.values()].join(" ")}`);
    }
    const json = { chatGuid: chatGuidOf(target), selectedMessageGuid: messageId, reaction };
    return api.call({ method: "POST", path: "/message/react", body: { json } }, Schema.Unknown);
  },
});

// There is no `stopTyping`: the server's route for it starts the indicator again.
export const makeLive = (api: ServerApi): MessageLiveAdapter => ({
  typing: ({ target }) => api.call({ method: "POST", path: path`/chat/${chatGuidOf(target)}/typing` }, Schema.Unknown),
});
