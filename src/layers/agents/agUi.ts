import { EventType, type Interrupt } from "@ag-ui/core";
import { EventSchema } from "@ag-ui/core/schemas";
import * as Either from "effect/Either";
import * as Predicate from "effect/Predicate";
import { setBounded } from "../../domain/BoundedMap.js";
import { MAX_MESSAGE_LENGTH } from "../../domain/Limits.js";
import { clip } from "../../domain/Text.js";
import type { AgentEvent, FinalEvent } from "../../domain/turn/AgentEvent.js";
import { decodeEvent } from "./answer.js";
import { agentError, type DecodedEvents, type Endpoint, parseJson, shownCode, withoutSecrets } from "./endpoint.js";
import type { ToolUse } from "./interrupts.js";

type AgUiEvent = ReturnType<typeof EventSchema.parse>;

const CUSTOM_PREFIX = "waybill.";
const MAX_OPEN_MESSAGES = 1000;
const MAX_REMEMBERED_CALLS = 100;
const MAX_ARGUMENTS_LENGTH = 12_000;
const MAX_ERROR_LENGTH = 500;
/** Reasoning, state, tool results and whatever later versions add are passed over unread. */
const READ =
  /^(?:TEXT_MESSAGE_(?:START|CONTENT|END|CHUNK)|TOOL_CALL_(?:START|ARGS|CHUNK)|CUSTOM|RUN_(?:ERROR|FINISHED))$/;
const NOTHING: DecodedEvents = Either.right([]);

interface Message {
  text: string;
  ended: boolean;
  readonly shown: boolean;
}

export interface AgUiRun {
  readonly translate: (data: string) => DecodedEvents;
  /** Once the run has finished: its interrupts, each with the call that it is about, and the id of its last message. */
  readonly outcome: () => {
    readonly interrupts: ReadonlyArray<readonly [Interrupt, ToolUse | undefined]>;
    readonly answerId: string | undefined;
  };
}

/** Turns one run's events into ours. Its last message is the answer, and those before it are blocks. */
export const makeAgUiTranslator = (endpoint: Endpoint): AgUiRun => {
  const messages = new Map<string, Message>();
  const calls = new Map<string, { readonly name: string; input: string }>();
  let interrupts: ReadonlyArray<Interrupt> = [];
  let answerId: string | undefined;
  let latestCallId = "";
  let latestId = "";
  let heldLength = 0;
  let final: FinalEvent = { type: "final" };

  const open = (id: string, role = "assistant"): Message => {
    const message = messages.get(id) ?? { text: "", ended: false, shown: role === "assistant" };
    messages.set(id, message);
    latestId = id;
    return message;
  };

  const end = (id: string): DecodedEvents => {
    const message = messages.get(id);
    if (message?.text) message.ended = true;
    else messages.delete(id);
    return NOTHING;
  };

  /** Gives up the messages that have ended, or all of them, in the order that they began. */
  const release = (all: boolean): Array<string> => {
    const texts: Array<string> = [];
    for (const [id, { text, ended }] of messages) {
      if (!ended && !all) break;
      messages.delete(id);
      heldLength -= text.length;
      if (text.trim() !== "") texts.push(text);
    }
    return texts;
  };
  const asBlocks = (texts: ReadonlyArray<string>): Array<AgentEvent> => texts.map((text) => ({ type: "block", text }));

  const append = (message: Message, delta: string): DecodedEvents => {
    if (!message.shown || delta === "") return NOTHING;
    message.ended = false;
    if (latestId !== CUSTOM_PREFIX) answerId = latestId;
    const blocks = asBlocks(release(false));
    message.text += delta;
    heldLength += delta.length;
    const isOldest = messages.values().next().value === message;
    return Either.right(isOldest ? [...blocks, { type: "text", text: delta }] : blocks);
  };

  const custom = (type: string, value: unknown): DecodedEvents =>
    Either.map(decodeEvent(type, value), (event) => {
      if (event.type === "text") return Either.getOrElse(append(open(CUSTOM_PREFIX), event.text), () => []);
      if (event.type !== "final") return [...(event.type === "progress" ? [] : asBlocks(release(false))), event];
      final = event;
      return [];
    });

  /** Arguments are kept only in case an interrupt asks about them. Progress shows the name alone. */
  const addToCall = (id: string, name: string | undefined, delta: string): DecodedEvents => {
    latestCallId = id;
    if (name && !calls.has(id)) setBounded(calls, id, { name, input: "" }, MAX_REMEMBERED_CALLS);
    const call = calls.get(id);
    if (call) call.input = clip(call.input + delta, MAX_ARGUMENTS_LENGTH);
    return name ? Either.right([{ type: "progress", text: name }]) : NOTHING;
  };

  const toolOf = ({ toolCallId = "" }: Interrupt): ToolUse | undefined => {
    const call = calls.get(toolCallId);
    return call && { name: call.name, input: Either.getOrElse(parseJson(call.input), () => call.input || undefined) };
  };

  const finish = ({ outcome }: Extract<AgUiEvent, { type: EventType.RUN_FINISHED }>): DecodedEvents => {
    if (outcome?.type === "cancelled") return Either.left(agentError("The agent cancelled its run"));
    if (outcome?.type === "interrupt") interrupts = outcome.interrupts;
    const texts = release(true);
    // What leads up to a question must arrive before it.
    const last = interrupts.length > 0 ? undefined : texts.pop();
    return Either.right([...asBlocks(texts), { ...final, text: final.text ?? last ?? "" }]);
  };

  const translate = (event: AgUiEvent): DecodedEvents => {
    switch (event.type) {
      case EventType.TEXT_MESSAGE_START:
        open(event.messageId, event.role);
        return NOTHING;
      case EventType.TEXT_MESSAGE_CONTENT:
        return append(open(event.messageId), event.delta);
      case EventType.TEXT_MESSAGE_END:
        return end(event.messageId);
      case EventType.TEXT_MESSAGE_CHUNK: {
        const id = event.messageId ?? latestId;
        if (id !== latestId) end(latestId);
        return append(open(id, event.role), event.delta ?? "");
      }
      case EventType.TOOL_CALL_START:
        return addToCall(event.toolCallId, event.toolCallName, "");
      case EventType.TOOL_CALL_ARGS:
        return addToCall(event.toolCallId, undefined, event.delta);
      case EventType.TOOL_CALL_CHUNK:
        return addToCall(event.toolCallId ?? latestCallId, event.toolCallName, event.delta ?? "");
      case EventType.CUSTOM:
        if (!event.name.startsWith(CUSTOM_PREFIX)) return NOTHING;
        return custom(event.name.slice(CUSTOM_PREFIX.length), event.value);
      case EventType.RUN_ERROR: {
        const message = JSON.stringify(clip(withoutSecrets(event.message, endpoint), MAX_ERROR_LENGTH));
        return Either.left(agentError(`The agent reported RUN_ERROR${shownCode(event.code, endpoint)}: ${message}`));
      }
      case EventType.RUN_FINISHED:
        return finish(event);
      default:
        return NOTHING;
    }
  };

  const translateData = (data: string): DecodedEvents =>
    Either.flatMap(parseJson(data), (value) => {
      if (!Predicate.isRecord(value) || typeof value.type !== "string") {
        return Either.left(agentError("The agent's stream is not made of AG-UI events"));
      }
      // A subagent's messages are addressed to its parent, not to the chat.
      if (!READ.test(value.type) || (value.subagentRunId && value.type.startsWith("TEXT_"))) return NOTHING;
      if (messages.size > MAX_OPEN_MESSAGES || heldLength > 2 * MAX_MESSAGE_LENGTH) {
        return Either.left(agentError("The agent's stream holds too much in unfinished messages"));
      }
      // Most events are a piece of text, and that much is checked without the schema.
      if (
        value.type === "TEXT_MESSAGE_CONTENT" &&
        typeof value.messageId === "string" &&
        typeof value.delta === "string"
      )
        return append(open(value.messageId), value.delta);
      const { data: event, error } = EventSchema.safeParse(value);
      if (event) return translate(event);
      return Either.left(agentError(`The agent's ${value.type} is not valid at ${error?.issues[0]?.path.join(".")}`));
    });

  return {
    translate: translateData,
    outcome: () => ({ interrupts: interrupts.map((interrupt) => [interrupt, toolOf(interrupt)]), answerId }),
  };
};
