// Slack's assistant threads: suggested prompts when one is opened, and its first message as its title.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import { clip, type InboundEvent, runInBackground } from "../../sdk/index.js";
import { Done, type Params, type WebApi } from "./api.js";
import type { SlackConfig } from "./config.js";
import type { Payload } from "./inbound.js";

const MAX_TITLE_LENGTH = 60;
const MAX_UNTITLED = 1000;

const isStarted = Schema.is(
  Schema.Struct({
    type: Schema.Literal("assistant_thread_started"),
    assistant_thread: Schema.Struct({ channel_id: Schema.String, thread_ts: Schema.String }),
  }),
);

/** Sees each payload once it is stored. Nothing waits for its requests. */
export type Assistant = (payload: Payload, events: ReadonlyArray<InboundEvent>) => Effect.Effect<void>;

export const makeAssistant = (api: WebApi, { assistant }: SlackConfig, scope: Scope.Scope): Assistant => {
  // A title is only decoration, so this is not stored: a thread opened before a restart keeps Slack's own.
  const untitled = new Set<string>();
  const request = (method: string, params: Params): Effect.Effect<void> =>
    runInBackground(
      method,
      Effect.tapError(api.call(method, params, Done), ({ message }) =>
        Effect.logWarning(`${method} failed: ${message}`),
      ),
      scope,
    );

  return ({ event }, [first]) => {
    if (isStarted(event)) {
      const { channel_id, thread_ts } = event.assistant_thread;
      if (untitled.size >= MAX_UNTITLED) untitled.clear();
      untitled.add(`${channel_id} ${thread_ts}`);
      const prompts = assistant?.prompts?.map((prompt) =>
        typeof prompt === "string" ? { title: prompt, message: prompt } : prompt,
      );
      return prompts?.length
        ? request("assistant.threads.setSuggestedPrompts", {
            channel_id,
            thread_ts,
            prompts,
            title: assistant?.promptsTitle,
          })
        : Effect.void;
    }
    if (untitled.size === 0 || first?.kind !== "message" || first.message.sender.isSelf) return Effect.void;
    const { target, text } = first.message;
    const title = clip(text.replace(/\s+/g, " ").trim(), MAX_TITLE_LENGTH);
    return title !== "" && untitled.delete(`${target.id} ${target.threadId}`)
      ? request("assistant.threads.setTitle", { channel_id: target.id, thread_ts: target.threadId, title })
      : Effect.void;
  };
};
