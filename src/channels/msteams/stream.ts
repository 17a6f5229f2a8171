// Teams's own stream: one-to-one chats only, two minutes at most, and its text may only grow. Once it is over, the
// same message is edited.
import * as Effect from "effect/Effect";
import {
  type DeliveryError,
  type MessageTarget,
  maybeSent,
  type NativeStream,
  notSent,
  type OutboundPart,
  type PartReceipt,
  settledMarkdown,
} from "../../sdk/index.js";
import type { Connector } from "./connector.js";
import { isCard, textActivity, toActivity } from "./content.js";
import { isStoppedByReader, isStreamOver } from "./errors.js";

interface Progress {
  readonly sequence: number;
  /** The answer's text that Teams has been given. */
  readonly sent: string;
  readonly over?: boolean;
}

const WAITING = "…";

const progressOf = ({ raw }: PartReceipt): Progress => raw as Progress;

const streaminfo = (streamId: string | undefined, streamType: string, streamSequence?: number): object => ({
  entities: [{ type: "streaminfo", streamId, streamType, streamSequence }],
  channelData: { streamId, streamType, streamSequence },
});

export const makeStream = (connector: Connector): NativeStream => {
  const advance = (part: OutboundPart, stream: PartReceipt): Effect.Effect<PartReceipt, DeliveryError> => {
    const { sequence, sent } = progressOf(stream);
    // A plain draft is the agent's progress, which is shown as an informative update and not as answer text.
    const text = part.plain ? "" : settledMarkdown(part.text);
    const adds = text === "" ? sent === "" && (part.plain || sequence === 0) : text !== sent && text.startsWith(sent);
    if (!adds) return Effect.succeed(stream);
    const status = part.plain ? part.text.split("\n").at(-1) : WAITING;
    const info = streaminfo(stream.platformMessageId, text === "" ? "informative" : "streaming", sequence + 1);
    return Effect.map(connector.post(part.target, { type: "typing", text: text || status, ...info }), (id) => ({
      platformMessageId: stream.platformMessageId ?? id,
      raw: { sequence: sequence + 1, sent: text },
    }));
  };

  const edit = (part: OutboundPart, stream: PartReceipt): Effect.Effect<PartReceipt, DeliveryError> =>
    toActivity(part).pipe(
      Effect.flatMap((activity) => connector.put(part.target, stream.platformMessageId, activity)),
      Effect.as({ ...stream, raw: { ...progressOf(stream), over: true } }),
    );

  /** Returns false if the stream had already ended, and so may show other text. */
  const end = (target: MessageTarget, stream: PartReceipt, text: string): Effect.Effect<boolean, DeliveryError> =>
    progressOf(stream).over
      ? Effect.succeed(false)
      : connector.post(target, { ...textActivity(text), ...streaminfo(stream.platformMessageId, "final") }).pipe(
          Effect.as(true),
          Effect.catchIf(isStreamOver, () => Effect.succeed(false)),
        );

  return {
    supports: ({ target }) => target.kind === "direct",
    start: (part) =>
      Effect.filterOrFail(
        advance(part, { raw: { sequence: 0, sent: "" } }),
        ({ platformMessageId }) => platformMessageId !== undefined,
        () => maybeSent("Teams gave the stream no id"),
      ),
    update: (part, stream) =>
      progressOf(stream).over
        ? edit(part, stream)
        : advance(part, stream).pipe(
            Effect.catchIf(isStreamOver, () => edit(part, stream)),
            Effect.catchIf(isStoppedByReader, ({ message }) => notSent("cancelled", message)),
          ),
    finish: Effect.fnUntraced(function* (part, stream) {
      const { sent } = progressOf(stream);
      const continues = !isCard(part) && part.text.startsWith(sent);
      const ended = yield* end(part.target, stream, continues ? part.text : sent || WAITING);
      if (!(ended && continues)) yield* edit(part, stream);
      return { platformMessageId: stream.platformMessageId, raw: undefined };
    }),
    cancel: (target, stream) =>
      Effect.zipRight(
        Effect.ignore(end(target, stream, progressOf(stream).sent || WAITING)),
        connector.remove(target, stream.platformMessageId),
      ),
  };
};
