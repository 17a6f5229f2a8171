// Reads an agent's events, checks them against their schema and limits, and turns them into messages.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Stream from "effect/Stream";
import type { ReplyPayload } from "../../domain/intent/SendRequest.js";
import { quickIs } from "../../domain/JsonGuard.js";
import { MAX_MESSAGE_LENGTH } from "../../domain/Limits.js";
import { completeBlocksEnd } from "../../domain/markdown/blocks.js";
import { Content } from "../../domain/message/Content.js";
import { decodeStrictly, problemsInWords } from "../../domain/Problems.js";
import { AgentError, AgentEvent, type FinalEvent, type RequestEvent } from "../../domain/turn/AgentEvent.js";
import { NO_REPLY, withoutSilenceMarker } from "../../domain/turn/Silence.js";
import type { Turn } from "../ports/Agent.js";
import type { AgentOutput } from "../ports/AgentHost.js";
import { flatMapEager, mapEager } from "../runtime/Eager.js";

export interface AgentEventHandlers<E> {
  /** Send whole blocks of a streaming answer as they are finished. */
  readonly byBlock: boolean;
  /** The unsent text so far. This is called for every piece, so it must cost next to nothing. */
  readonly onText: (text: string) => void;
  readonly onProgress: (line: string) => void;
  /** Something to send ahead of the answer. */
  readonly send: (payload: ReplyPayload) => Effect.Effect<void, E>;
  /** An event that needs a person. The text that led up to it has been sent. */
  readonly onRequest: (event: RequestEvent) => Effect.Effect<void, E>;
}

/** Reads one run of an agent. */
export interface AnswerReader<E> {
  readonly output: AgentOutput<E | AgentError>;
  /** Gives the final answer, without the blocks that were already sent, or nothing if the agent stays silent. */
  readonly read: (
    run: () => Stream.Stream<AgentEvent, AgentError>,
  ) => Effect.Effect<ReplyPayload | undefined, E | AgentError>;
}

const MAX_EVENTS = 1_000_000;
const MAX_MESSAGES = 200;
/** An agent that never waits would otherwise block the event loop. */
const YIELD_EVERY = 2000;
/** Shorter blocks wait for the next, so that an answer is not a message per line. */
const SHORTEST_BLOCK = 200;
const ANSWER_FIELDS = [...Object.keys(Content.fields), "replyToId", "model"] as ReadonlyArray<keyof FinalEvent>;

const isEvent = quickIs(AgentEvent);

/** Names the field of a known event that is wrong, such as one of a card's. */
const notAnEvent = (event: unknown): AgentError => {
  const problems = Either.match(decodeStrictly(AgentEvent, event), { onLeft: (all) => all, onRight: () => [] });
  const fields = problems.filter(({ path }) => path.length > 0 && path[0] !== "type");
  return agentError(
    `The agent gave something that is not an event${fields.length > 0 ? `: ${problemsInWords(fields)}` : ""}`,
  );
};
const agentError = (message: string): AgentError => new AgentError({ message });

/** Plain text is not a model's, and is taken literally. */
const spoken = (text: string, format?: FinalEvent["format"]): string | undefined => {
  const kept = format === "plain" && text.trim() !== NO_REPLY ? text : withoutSilenceMarker(text);
  return kept.trim() === "" ? undefined : kept;
};

export const hasContentBesidesText = ({ attachments, buttons, poll, card, form, reaction }: ReplyPayload): boolean =>
  Boolean(attachments?.length || buttons?.length || poll || card || form || reaction);

export const makeAnswerReader = <E>(turn: Turn, handlers: AgentEventHandlers<E>): AnswerReader<E> => {
  type Handled = Effect.Effect<void, E | AgentError>;
  let unsent = "";
  // The start of the streamed text, which has gone out as blocks.
  let sent = "";
  let final: FinalEvent | undefined;
  let [events, messages, length] = [0, 0, 0];
  let nextCutAt = SHORTEST_BLOCK;
  let lineEnded = false;

  const counted = (message: Effect.Effect<void, E>): Handled =>
    ++messages > MAX_MESSAGES ? agentError(`The agent sent more than ${MAX_MESSAGES} messages in one turn`) : message;

  const sendText = (whole: string): Handled => {
    const text = spoken(whole);
    return text === undefined ? Effect.void : counted(handlers.send({ text }));
  };

  const sendUpTo = (end: number): Handled => {
    const block = unsent.slice(0, end);
    sent += block;
    unsent = unsent.slice(end);
    return sendText(block);
  };

  const append = (piece: string): boolean => {
    unsent += piece;
    length += piece.length;
    if (length > MAX_MESSAGE_LENGTH) return true;
    if (!handlers.byBlock) {
      handlers.onText(unsent);
      return false;
    }
    // A block is known to be whole only once the line after it has begun.
    const worthLooking = (lineEnded || piece.includes("\n")) && unsent.length >= nextCutAt;
    lineEnded = piece.includes("\n") || (lineEnded && !worthLooking);
    return worthLooking;
  };

  const drain = (): Handled => {
    if (length > MAX_MESSAGE_LENGTH) return agentError(`The answer grew past ${MAX_MESSAGE_LENGTH} characters`);
    const end = handlers.byBlock ? completeBlocksEnd(unsent) : 0;
    // Looking again only after growth keeps one long block from being parsed once per line.
    nextCutAt = end < SHORTEST_BLOCK ? unsent.length * 1.1 : SHORTEST_BLOCK;
    // A long answer may have more blocks than a turn may send. The rest of it then waits for the final.
    return end < SHORTEST_BLOCK || messages >= MAX_MESSAGES / 2 ? Effect.void : sendUpTo(end);
  };

  const endMessage = (replacement = unsent): Handled => {
    unsent = replacement;
    handlers.onText("");
    return sendUpTo(unsent.length);
  };

  const handle = (event: AgentEvent): Handled => {
    switch (event.type) {
      case "text":
        return append(event.text) ? drain() : Effect.void;
      case "block": {
        // An agent may stream a message and then declare it whole.
        const streamed = event.text.trim() === (sent + unsent).trim();
        const text = streamed ? unsent : event.text;
        if (streamed) [sent, unsent] = ["", ""];
        handlers.onText(unsent);
        return sendText(text);
      }
      case "progress":
        handlers.onProgress(event.text);
        return Effect.void;
      case "media":
        return counted(handlers.send({ text: event.caption, attachments: [event.attachment] }));
      case "approval":
      case "question":
      case "handoff":
        return Effect.flatMap(endMessage(), () => counted(handlers.onRequest(event)));
      case "final":
        final = event;
        return Effect.void;
    }
  };

  const check = (event: AgentEvent): Effect.Effect<boolean, E | AgentError> => {
    const isText = event?.type === "text" && typeof event.text === "string";
    if (!isText && !isEvent(event)) return notAnEvent(event);
    if (++events > MAX_EVENTS) return agentError(`The agent gave more than ${MAX_EVENTS} events in one turn`);
    const handled = mapEager(handle(event), () => event.type !== "final");
    return events % YIELD_EVERY === 0 ? Effect.zipLeft(handled, Effect.sleep(0)) : handled;
  };

  const answer = (): ReplyPayload | undefined => {
    const given = final?.text;
    const start = sent.trim();
    const rest =
      given?.trimStart().startsWith(start) && start !== "" ? given.trimStart().slice(start.length) : (given ?? unsent);
    const fields: Record<string, unknown> = {};
    for (const key of ANSWER_FIELDS) if (final?.[key] !== undefined) fields[key] = final[key];
    fields.text = spoken(rest, final?.format);
    // A schedule's prompt is not a message in the chat, so there is nothing to react to.
    if (final?.reaction && !turn.trigger) fields.reaction = { messageId: turn.messageId, emoji: final.reaction };
    const payload: ReplyPayload = fields;
    return payload.text === undefined && !hasContentBesidesText(payload) ? undefined : payload;
  };

  return {
    output: {
      append,
      drain: Effect.suspend(drain),
      emit: (event) => Effect.suspend(() => Effect.asVoid(check(event))),
      endMessage: (replacement) => Effect.suspend(() => endMessage(replacement)),
    },
    read: (run) =>
      Effect.map(
        Effect.suspend(() => {
          const output = run();
          // An Effect is a stream of one event, and far cheaper to run as itself.
          return Effect.isEffect(output)
            ? flatMapEager(output as Effect.Effect<AgentEvent, AgentError>, check)
            : Stream.runForEachWhile(output, check);
        }),
        answer,
      ),
  };
};
