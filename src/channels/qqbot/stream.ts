// QQ's own stream: direct chats only, as one reply whose text may only grow. Where it cannot be finished, because it
// timed out or the answer no longer starts with what it shows, the core sends the whole answer as a new message.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type ApiClient,
  type DeliveryError,
  type MessageTarget,
  type NativeStream,
  notSent,
  type OutboundPart,
  type PartReceipt,
  settledMarkdown,
} from "../../sdk/index.js";
import { replyOf, windowOf } from "./replies.js";
import { recall } from "./send.js";
import { chatPath, isInGuild } from "./target.js";

const [RUNNING, DONE] = [1, 10];

const Shown = Schema.Struct({ id: Schema.String });

interface Progress {
  readonly messageId?: string;
  readonly sequence?: number;
  /** Of the next frame. */
  readonly index: number;
  readonly sent: string;
}

const progressOf = ({ raw }: PartReceipt): Progress => raw as Progress;

export const makeStream = (api: ApiClient): NativeStream => {
  const frame = (
    target: MessageTarget,
    stream: PartReceipt,
    text: string,
    state: number,
  ): Effect.Effect<PartReceipt, DeliveryError> => {
    const { messageId, sequence, index } = progressOf(stream);
    const json = {
      input_mode: "replace",
      input_state: state,
      content_type: "markdown",
      content_raw: text,
      msg_id: messageId,
      msg_seq: sequence,
      index,
      stream_msg_id: stream.platformMessageId,
    };
    return Effect.map(
      api({ method: "POST", path: `${chatPath(target)}/stream_messages`, body: { json } }, Shown),
      ({ id }) => ({
        platformMessageId: stream.platformMessageId ?? id,
        raw: { messageId, sequence, index: index + 1, sent: text } satisfies Progress,
      }),
    );
  };

  /** A plain draft is the agent's progress, which could never be taken back, so it is not shown. */
  const update = (part: OutboundPart, stream: PartReceipt): Effect.Effect<PartReceipt, DeliveryError> => {
    const { sent } = progressOf(stream);
    const text = part.plain ? "" : settledMarkdown(part.text);
    return text !== sent && text.startsWith(sent) ? frame(part.target, stream, text, RUNNING) : Effect.succeed(stream);
  };

  return {
    supports: (message) =>
      message.target.kind === "direct" && !isInGuild(message.target) && windowOf(message) !== undefined,
    start: (part) => update(part, { raw: { ...replyOf(part), index: 0, sent: "" } }),
    update,
    finish: (part, stream) => {
      if (stream.platformMessageId === undefined || part.buttons || !part.text.startsWith(progressOf(stream).sent)) {
        return notSent("not_found", "The stream cannot become this answer", { missing: "message" });
      }
      // A "duplicate" error does not prove that the last frame arrived, because all frames share one sequence number.
      return Effect.as(frame(part.target, stream, part.text, DONE), {
        platformMessageId: stream.platformMessageId,
        raw: undefined,
      });
    },
    cancel: (target, stream) =>
      stream.platformMessageId === undefined
        ? Effect.void
        : Effect.zipRight(
            Effect.ignore(frame(target, stream, progressOf(stream).sent, DONE)),
            recall(api, target, stream),
          ),
  };
};
