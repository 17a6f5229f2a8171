// Lets an agent in code return the AI SDK's results as they are. It goes by their shape, so `ai` is no dependency.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Predicate from "effect/Predicate";
import { AgentError, type AgentEvent } from "../../domain/turn/AgentEvent.js";
import { parseRetryAfter } from "../../sdk/status.js";
import type { Turn } from "../../services/ports/Agent.js";
import type { AgentHost } from "../../services/ports/AgentHost.js";
import { readBytes } from "../../services/turn/media/Spool.js";
import { checkEnding, endingOf } from "./ending.js";
import { mimeTypeOf } from "./media.js";
import { gatherConversation, renderConversation, wholeOf } from "./prompt.js";
import { makeReasoningFilter } from "./reasoning.js";
import { describeCall } from "./tools/describeCall.js";

/** A part of `fullStream`, as far as it is read. */
export interface AiSdkPart {
  readonly type: string;
}

/** What `streamText`, `generateText` and an AI SDK agent's `stream` and `generate` give. */
export type AiSdkResult =
  | { readonly fullStream: AsyncIterable<AiSdkPart> }
  | { readonly steps: ReadonlyArray<{ readonly content: ReadonlyArray<AiSdkPart>; readonly finishReason: string }> };

type UserPart =
  | { type: "text"; text: string }
  | { type: "image"; image: Uint8Array; mediaType: string }
  | { type: "file"; data: Uint8Array; mediaType: string; filename?: string };

/** The AI SDK's `ModelMessage`, as far as a turn needs it. */
export type ModelMessage = { role: "user"; content: string | Array<UserPart> } | { role: "assistant"; content: string };

interface KnownPart extends AiSdkPart {
  readonly text?: string;
  readonly toolCallId?: string;
  readonly toolName?: string;
  readonly input?: unknown;
  readonly output?: unknown;
  readonly providerMetadata?: unknown;
  readonly preliminary?: boolean;
  readonly approvalId?: string;
  readonly signature?: string;
  readonly toolCall?: KnownPart;
  readonly file?: { readonly uint8Array: Uint8Array; readonly mediaType: string };
  readonly finishReason?: string;
  readonly error?: unknown;
}

const PART_TYPE =
  /^(?:start|finish|(?:start|finish)-step|(?:text|reasoning|tool)-[a-z-]+|source|file|raw|abort|error)$/;

export const isAiSdkPart = (value: unknown): value is KnownPart =>
  Predicate.isRecord(value) && typeof value.type === "string" && PART_TYPE.test(value.type);

/** A result as the parts that streaming it would give. Anything else gives nothing. */
export const partsOfResult = (result: unknown): AsyncIterable<AiSdkPart> | Iterable<KnownPart> | undefined => {
  if (Predicate.hasProperty(result, "fullStream")) return result.fullStream as AsyncIterable<AiSdkPart>;
  if (!Predicate.hasProperty(result, "steps") || !Array.isArray(result.steps)) return undefined;
  const { steps } = result as Extract<AiSdkResult, { steps: unknown }>;
  return [
    ...steps.flatMap(({ content, finishReason }) => [
      { type: "start-step" },
      ...content.map((part) =>
        part.type === "text" || part.type === "reasoning" ? { ...part, type: `${part.type}-delta` } : part,
      ),
      { type: "finish-step", finishReason },
    ]),
    { type: "finish", finishReason: steps.at(-1)?.finishReason },
  ];
};

/** A provider that is down or busy is waited out, like any model server. */
export const outageOf = (thrown: unknown): AgentError["outage"] => {
  const error = Predicate.hasProperty(thrown, "lastError") ? thrown.lastError : thrown;
  if (!(error instanceof Error) || error.name !== "AI_APICallError") return undefined;
  const { isRetryable, responseHeaders } = error as { isRetryable?: boolean; responseHeaders?: Record<string, string> };
  return isRetryable ? { retryAfterMs: parseRetryAfter(responseHeaders?.["retry-after"], Date.now()) } : undefined;
};

const messagesCheckpoint = (round: number): string => `ai sdk messages ${round}`;

/** Turns one run's parts into events. It throws what ends the turn. `save` stores what a later run must be given. */
export const makeAiSdkTranslator = (
  turn: Turn,
  host: AgentHost | undefined,
  save: (name: string, value: unknown) => Promise<void>,
): ((part: KnownPart) => ReadonlyArray<AgentEvent> | Promise<ReadonlyArray<AgentEvent>>) => {
  let filter = makeReasoningFilter();
  let text = "";
  let hasShownSomething = false;
  const questions: Array<AgentEvent> = [];
  /** The run so far as model messages, which the run after an approval continues from. */
  const messages: Array<{ readonly role: string; readonly content: Array<object> }> = [];
  const record = (role: string, part: object): void => {
    if (messages.at(-1)?.role !== role) messages.push({ role, content: [] });
    messages.at(-1)?.content.push(part);
  };

  const say = (piece: string): ReadonlyArray<AgentEvent> => {
    text += piece;
    return piece === "" ? [] : [{ type: "text", text: piece }];
  };

  const finish = async (reason: string): Promise<ReadonlyArray<AgentEvent>> => {
    if (questions.length > 0) {
      await save(messagesCheckpoint((turn.round ?? 0) + 1), messages);
      return questions;
    }
    // Providers that do not say why they stopped have ended normally.
    const ending = reason === "other" || reason === "unknown" ? "whole" : endingOf(reason);
    if (ending === "whole" && hasShownSomething) return [];
    const hint = reason === "tool-calls" ? ": it stopped at a tool call, so raise stopWhen" : ` (${reason})`;
    return say(Either.getOrThrowWith(checkEnding(host?.settings, ending, text, hint), (error) => error));
  };

  return (part) => {
    const { type, toolCallId, toolName = "", input } = part;
    switch (type) {
      case "text-delta":
        return say(filter.push(part.text ?? ""));
      case "start-step": {
        // What led up to a tool call is a message of its own.
        const leadIn = text;
        [filter, text] = [makeReasoningFilter(), ""];
        return leadIn.trim() === "" ? [] : [{ type: "block", text: leadIn }];
      }
      case "finish-step":
        return say(filter.flush());
      case "tool-call":
        if (text !== "" && messages.at(-1)?.role !== "assistant") record("assistant", { type: "text", text });
        record("assistant", { type, toolCallId, toolName, input, providerOptions: part.providerMetadata });
        return [{ type: "progress", text: toolName }];
      case "tool-result":
      case "tool-error":
      case "tool-output-denied": {
        const output = {
          "tool-result": { type: "json", value: part.output ?? null },
          "tool-error": { type: "error-text", value: String(part.error) },
          "tool-output-denied": { type: "execution-denied" },
        }[type];
        if (!part.preliminary) record("tool", { type: "tool-result", toolCallId, toolName, output });
        return [];
      }
      case "tool-approval-request": {
        const { approvalId: id, signature, toolCall: call } = part;
        messages
          .findLast(({ role }) => role === "assistant")
          ?.content.push({ type, approvalId: id, toolCallId: call?.toolCallId, signature });
        questions.push({
          type: "question",
          id,
          kind: "approval",
          text: describeCall(host?.settings, call?.toolName ?? "", call?.input),
        });
        return [];
      }
      case "file":
        hasShownSomething = true;
        return [{ type: "media", attachment: { content: part.file?.uint8Array, mimeType: part.file?.mediaType } }];
      case "error":
        throw part.error;
      case "abort":
        throw new AgentError({ message: "The AI SDK's call was aborted" });
      case "finish":
        return finish(part.finishReason ?? "stop");
      default:
        return [];
    }
  };
};

export const modelMessagesOf = Effect.fnUntraced(function* (
  turn: Turn,
  host: AgentHost | undefined,
  images: boolean,
): Effect.fn.Return<Array<ModelMessage>> {
  const conversation = yield* gatherConversation(turn, host?.media, images);
  const messages: Array<ModelMessage> = [];
  for (const { role, text, binaries } of renderConversation(conversation, wholeOf(conversation))) {
    const parts: Array<UserPart> = text ? [{ type: "text", text }] : [];
    for (const file of binaries) {
      const { content, name: filename } = file;
      const bytes = content ? yield* Effect.promise(() => readBytes(content.file)) : new Uint8Array();
      const mediaType = mimeTypeOf(file);
      parts.push(
        file.kind === "image"
          ? { type: "image", image: bytes, mediaType }
          : { type: "file", data: bytes, mediaType, filename },
      );
    }
    messages.push(role === "user" && binaries.length > 0 ? { role, content: parts } : { role, content: text });
  }
  for (let round = 1; round <= (turn.round ?? 0); round++) {
    const earlier = host?.checkpoint(messagesCheckpoint(round)) as ReadonlyArray<ModelMessage> | undefined;
    const content = turn.answers
      ?.filter((answer) => answer.round === round)
      .map(({ id, approved }) => ({ type: "tool-approval-response", approvalId: id, approved }));
    // These are the SDK's own shapes, going back to it.
    if (earlier) messages.push(...structuredClone(earlier), { role: "tool", content } as unknown as ModelMessage);
  }
  return messages;
});
