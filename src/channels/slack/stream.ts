// A stream can only be appended to, and Slack may close it at any time. Either way the same message goes on by edits.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type DeliveryError,
  type MessageTarget,
  type NativeStream,
  notSent,
  type OutboundPart,
  type PartReceipt,
  settledMarkdown,
} from "../../sdk/index.js";
import { Done, type WebApi } from "./api.js";
import { refusedAs } from "./errors.js";
import { markdownOf, streamRecipient } from "./render.js";
import { edit, remove } from "./send.js";

const Started = Schema.Struct({ ts: Schema.String });
const Appended = Schema.Struct({ ok: Schema.Boolean, error: Schema.optional(Schema.String) });
const isClosed = refusedAs("message_not_in_streaming_state", "stopped_by_user");

/** A receipt's `raw` is the text appended so far, or this once the stream has stopped. */
const STOPPED = false;

export const makeStream = (api: WebApi): NativeStream => {
  const stop = ({ id }: MessageTarget, stream: PartReceipt): Effect.Effect<void, DeliveryError> =>
    stream.raw === STOPPED
      ? Effect.void
      : api.call("chat.stopStream", { channel: id, ts: stream.platformMessageId }, Done, { accept: isClosed });

  const replace = (part: OutboundPart, stream: PartReceipt): Effect.Effect<PartReceipt, DeliveryError> =>
    Effect.zipRight(stop(part.target, stream), edit(api, part, { ...stream, raw: STOPPED }));

  return {
    supports: (message) => streamRecipient(message) !== undefined,
    start: (part) => {
      const { id: channel, threadId } = part.target;
      const recipient = streamRecipient(part.message);
      const text = settledMarkdown(markdownOf(part));
      const params = {
        channel,
        thread_ts: threadId,
        recipient_user_id: recipient?.user,
        recipient_team_id: recipient?.team,
        markdown_text: text || undefined,
      };
      return Effect.map(api.call("chat.startStream", params, Started), ({ ts }) => ({
        platformMessageId: ts,
        threadId,
        raw: text,
      }));
    },
    update: (part, stream) => {
      const { raw: shown, platformMessageId: ts } = stream;
      const text = settledMarkdown(markdownOf(part));
      if (typeof shown !== "string") return replace(part, stream);
      if (shown.startsWith(text)) return Effect.succeed(stream);
      if (!text.startsWith(shown)) return replace(part, stream);
      const params = { channel: part.target.id, ts, markdown_text: text.slice(shown.length) };
      return Effect.flatMap(api.call("chat.appendStream", params, Appended, { accept: isClosed }), ({ ok, error }) => {
        if (error === "stopped_by_user") return notSent("cancelled", "The reader stopped the stream");
        return ok ? Effect.succeed({ ...stream, raw: text }) : replace(part, { ...stream, raw: STOPPED });
      });
    },
    finish: replace,
    cancel: (target, stream) => Effect.zipRight(stop(target, stream), remove(api, target, stream)),
  };
};
