// Slack has no typing for apps. A thread can show a status instead, until a message is posted or for two minutes.
import * as Effect from "effect/Effect";
import type { ChannelMessage, DeliveryError, MessageLiveAdapter } from "../../sdk/index.js";
import { Done, type WebApi } from "./api.js";

export const makeStatus = (api: WebApi, typing = "is typing…"): Pick<MessageLiveAdapter, "typing" | "stopTyping"> => {
  const show =
    (status: string) =>
    ({ target: { id, threadId } }: ChannelMessage): Effect.Effect<void, DeliveryError> =>
      threadId === undefined
        ? Effect.void
        : api.call("assistant.threads.setStatus", { channel_id: id, thread_ts: threadId, status }, Done);
  return { typing: show(typing), stopTyping: show("") };
};
