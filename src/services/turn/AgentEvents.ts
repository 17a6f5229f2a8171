// Reads an agent's events, checks them against their schema and limits, and turns them into messages.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import * as Stream from "effect/Stream";
import type { ReplyPayload } from "../../domain/intent/SendRequest.js";
import { MAX_MESSAGE_LENGTH } from "../../domain/Limits.js";
import { completeBlocksEnd } from "../../domain/markdown/blocks.js";
import { AgentError, AgentEvent, type FinalEvent, NO_REPLY } from "../../domain/turn/AgentEvent.js";
import type { AgentService, Turn } from "../ports/Agent.js";

export interface AgentEventHandlers<E> {
  /** Send whole blocks of a streaming answer as they are finished. */
  readonly byBlock: boolean;
  /** The unsent text so far. This is called for every piece, so it must cost next to nothing. */
  readonly onText: (text: string) => void;
  readonly onProgress: (line: string) => void;
  /** Something to send ahead of the answer. */
  readonly send: (payload: ReplyPayload) => Effect.Effect<void, E>;
  readonly askApproval: (id: string, text: string) => Effect.Effect<void, E>;
}

const MAX_EVENTS = 1_000_000;
const MAX_MESSAGES = 200;
/** An agent that never waits would otherwise block the event loop. */
const YIELD_EVERY = 2000;
/** Shorter blocks wait for the next, so that an answer is not a message per line. */
const SHORTEST_BLOCK = 200;

const isEvent = Schema.is(AgentEvent);
const agentError = (message: string): AgentError => new AgentError({ message });

const isSilence = (text: string): boolean => {
  const trimmed = text.trim();
  return trimmed === "" || trimmed === NO_REPLY;
};

/** Gives the final answer, without the blocks that were already sent, or nothing if the agent stays silent. */
export const readAgentEvents = <E>(
  agent: AgentService,
  turn: Turn,
  handlers: AgentEventHandlers<E>,
): Effect.Effect<ReplyPayload | undefined, E | AgentError> => {
  let unsent = "";
  // The start of the streamed text, which has gone out as blocks.
  let sent = "";
  let final: FinalEvent | undefined;
  let [events, messages, length] = [0, 0, 0];
  let nextCutAt = SHORTEST_BLOCK;
  let lineEnded = false;

  const counted = (message: Effect.Effect<void, E>): Effect.Effect<void, E | AgentError> =>
    ++messages > MAX_MESSAGES ? agentError(`The agent sent more than ${MAX_MESSAGES} messages in one turn`) : message;

  const sendText = (text: string): Effect.Effect<void, E | AgentError> =>
    isSilence(text) ? Effect.void : counted(handlers.send({ text }));

  const cutBlocks = (piece: string): Effect.Effect<void, E | AgentError> => {
    // A block is known to be whole only once the line after it has begun.
    const worthLooking = (lineEnded || piece.includes("\n")) && unsent.length >= nextCutAt;
    lineEnded = piece.includes("\n") || (lineEnded && !worthLooking);
    if (!worthLooking) return Effect.void;
    const end = completeBlocksEnd(unsent);
    // Looking again only after growth keeps one long block from being parsed once per line.
    nextCutAt = end < SHORTEST_BLOCK ? unsent.length * 1.1 : SHORTEST_BLOCK;
    // A long answer may have more blocks than a turn may send. The rest of it then waits for the final.
    if (end < SHORTEST_BLOCK || messages >= MAX_MESSAGES / 2) return Effect.void;
    const block = unsent.slice(0, end);
    sent += block;
    unsent = unsent.slice(end);
    return sendText(block);
  };

  const handle = (event: AgentEvent): Effect.Effect<void, E | AgentError> => {
    switch (event.type) {
      case "text":
        unsent += event.text;
        if (handlers.byBlock) return cutBlocks(event.text);
        handlers.onText(unsent);
        return Effect.void;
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
        return counted(handlers.askApproval(event.id, event.text));
      case "final":
        final = event;
        return Effect.void;
    }
  };

  const check = (event: AgentEvent): Effect.Effect<boolean, E | AgentError> => {
    if (!isEvent(event)) return agentError("The agent gave something that is not an event");
    if (event.type === "text") length += event.text.length;
    if (length > MAX_MESSAGE_LENGTH) return agentError(`The answer grew past ${MAX_MESSAGE_LENGTH} characters`);
    if (++events > MAX_EVENTS) return agentError(`The agent gave more than ${MAX_EVENTS} events in one turn`);
    const handled = Effect.as(handle(event), event.type !== "final");
    return events % YIELD_EVERY === 0 ? Effect.zipLeft(handled, Effect.sleep(0)) : handled;
  };

  const answer = (): ReplyPayload | undefined => {
    const { text: given, format, attachments, buttons, poll, replyToId, silent, model } = final ?? ({} as FinalEvent);
    // A schedule's prompt is not a message in the chat, so there is nothing to react to.
    const reaction = turn.trigger ? undefined : final?.reaction;
    const start = sent.trim();
    const rest =
      given?.trimStart().startsWith(start) && start !== "" ? given.trimStart().slice(start.length) : (given ?? unsent);
    const text = isSilence(rest) ? undefined : rest;
    if (text === undefined && !attachments?.length && !buttons?.length && !poll && !reaction) return undefined;
    const reacting = reaction ? { messageId: turn.messageId, emoji: reaction } : undefined;
    return { text, format, attachments, buttons, poll, reaction: reacting, replyToId, silent, model };
  };

  return Effect.map(
    Effect.suspend(() => {
      const output = agent.run(turn);
      // An Effect is a stream of one event, and far cheaper to run as itself.
      return Effect.isEffect(output)
        ? Effect.flatMap(output as Effect.Effect<AgentEvent, AgentError>, check)
        : Stream.runForEachWhile(output, check);
    }),
    answer,
  );
};
