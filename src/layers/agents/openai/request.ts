// Builds a chat-completions request, and works out what to change when the server refuses it.

import type { OpenAiConfig } from "../AgentConfig.js";
import { isPdf, shortened } from "../documents.js";
import type { Refused } from "../endpoint.js";
import { mimeTypeOf } from "../media.js";
import {
  CONTEXT_NOTE,
  type Conversation,
  type Extent,
  hasGatewayElements,
  type PromptMessage,
  renderConversation,
} from "../prompt.js";
import type { ToolDefinition } from "../tools/Toolbox.js";
import type { Completion } from "./completion.js";
import type { ModelProfile } from "./profile.js";

/** A completion that called tools, and what each call gave. */
export interface ToolRound extends Pick<Completion, "text" | "toolCalls" | "reasoning"> {
  readonly results: ReadonlyArray<string>;
}

export interface Prompt {
  readonly conversation: Conversation;
  readonly rounds: ReadonlyArray<ToolRound>;
  readonly tools: ReadonlyArray<ToolDefinition>;
  /** Added to the system prompt. */
  readonly notes: ReadonlyArray<string>;
}

const SHORTEST_EXCERPT = 1000;

/** OpenAI's newer models refuse `max_tokens`, and Ollama ignores the newer name without a word. */
const tokenLimitNameOf = (
  { baseUrl }: OpenAiConfig,
  profile: ModelProfile,
): NonNullable<ModelProfile["tokenLimitName"]> =>
  profile.tokenLimitName ??
  (/\bopenai\.(?:azure\.)?com$/.test(new URL(baseUrl).hostname) ? "max_completion_tokens" : "max_tokens");

const contentOf = ({ text, binaries }: PromptMessage): unknown =>
  binaries.length === 0
    ? text
    : [
        ...(text ? [{ type: "text", text }] : []),
        ...binaries.map((file) => {
          const url = file.content?.asDataUrl(mimeTypeOf(file));
          return isPdf(file)
            ? { type: "file", file: { filename: file.name ?? "file.pdf", file_data: url } }
            : { type: "image_url", image_url: { url } };
        }),
      ];

const messagesOfRound = (
  { text, toolCalls, reasoning, results }: ToolRound,
  maxLength: number,
): ReadonlyArray<object> => [
  {
    role: "assistant",
    content: text || null,
    ...reasoning,
    tool_calls: toolCalls.map(({ id, name, arguments: input, extra }) => ({
      id,
      type: "function",
      function: { name, arguments: input },
      extra_content: extra,
    })),
  },
  ...toolCalls.map(({ id }, index) => ({
    role: "tool",
    tool_call_id: id,
    content: shortened(results[index] ?? "", maxLength),
  })),
];

export const requestOf = (config: OpenAiConfig, profile: ModelProfile, prompt: Prompt, extent: Extent): object => {
  const rendered = renderConversation(prompt.conversation, extent);
  const system = [config.system, hasGatewayElements(rendered) && CONTEXT_NOTE, ...prompt.notes]
    .filter(Boolean)
    .join("\n\n");
  const folded = (message: PromptMessage, index: number): PromptMessage =>
    index === 0 && system && profile.foldsSystem ? { ...message, text: `${system}\n\n${message.text}` } : message;
  const request: Record<string, unknown> = {
    model: config.model,
    temperature: config.temperature,
    reasoning_effort: config.reasoningEffort,
    tools: prompt.tools.length > 0 ? prompt.tools.map((tool) => ({ type: "function", function: tool })) : undefined,
  };
  if (config.maxTokens !== undefined) request[tokenLimitNameOf(config, profile)] = config.maxTokens;
  for (const [key, value] of Object.entries(config.body ?? {})) request[key] = value ?? undefined;
  request.stream = true;
  request.messages = [
    ...(system && !profile.foldsSystem ? [{ role: "system", content: system }] : []),
    ...rendered.map(folded).map((message) => ({ role: message.role, content: contentOf(message) })),
    ...prompt.rounds.flatMap((round) => messagesOfRound(round, extent.maxLength)),
  ];
  return request;
};

/** As OpenAI, Anthropic, Gemini, Mistral, vLLM and llama.cpp word it. */
const OVERFLOW =
  /context.{0,12}(?:length|size|window|limit)|too (?:long|large)|too many tokens|token count.{0,40}exceed|maximum model length|reduce the length/i;
const NO_SYSTEM_ROLE =
  /system (?:role|message|prompt)s?.{0,20}not (?:supported|allowed)|not support.{0,20}system|developer instruction is not enabled/i;
const UNKNOWN_PARAMETER = /unsupported|not supported|unrecognized|unknown|extra.{1,10}(?:forbidden|not permitted)/i;
/** llama.cpp and Ollama answer 500 for some faults of the request. */
const CAUSED_BY_REQUEST = /template|jinja|image|mmproj|alternate|context/i;

export type RequestRemedy =
  | { readonly type: "learn"; readonly lesson: ModelProfile }
  | { readonly type: "reduce"; readonly extent: Extent; readonly warning?: string }
  | { readonly type: "tooLong" }
  /** The request is at fault, and nothing is left to take out of it. */
  | { readonly type: "giveUp" };

/** Each remedy leaves less to change, so the tries come to an end. Nothing is given for a refusal that is not the request's fault. */
export const remedyFor = (
  { status, body }: Refused,
  config: OpenAiConfig,
  profile: ModelProfile,
  { conversation, rounds }: Prompt,
  extent: Extent,
): RequestRemedy | undefined => {
  // One request alone can be over a limit on tokens per minute, which waiting does not fix.
  const isOverLimit = status === 413 || (status === 429 && /request too large/i.test(body));
  if (!isOverLimit && status !== 400 && status !== 422 && !(status === 500 && CAUSED_BY_REQUEST.test(body)))
    return undefined;
  const limitName = tokenLimitNameOf(config, profile);
  if (
    config.maxTokens !== undefined &&
    !profile.tokenLimitName &&
    body.includes(limitName) &&
    UNKNOWN_PARAMETER.test(body)
  )
    return {
      type: "learn",
      lesson: { tokenLimitName: limitName === "max_tokens" ? "max_completion_tokens" : "max_tokens" },
    };
  if (!profile.foldsSystem && NO_SYSTEM_ROLE.test(body)) return { type: "learn", lesson: { foldsSystem: true } };

  const earlier = [...conversation.earlierFiles.values()].flat();
  const reduce = (change: Partial<Extent>, warning?: string): RequestRemedy => ({
    type: "reduce",
    extent: { ...extent, ...change },
    warning,
  });
  const withoutEarlierBinaries =
    extent.binaries === "all" &&
    extent.entries > 0 &&
    earlier.some(({ content }) => content) &&
    reduce({ binaries: "current" });
  const withoutBinaries =
    extent.binaries !== "none" &&
    conversation.files.some(({ content }) => content) &&
    reduce({ binaries: "none" }, "it is sent again without its images. Set images: false for a model that cannot see");
  if (!isOverLimit && !OVERFLOW.test(body)) {
    const withoutHistory =
      extent.entries > 0 && reduce({ entries: 0 }, "it is sent again without the session's earlier messages");
    return withoutEarlierBinaries || withoutBinaries || withoutHistory || { type: "giveUp" };
  }
  const texts = [...conversation.files.map(({ text = "" }) => text), ...rounds.flatMap(({ results }) => results)];
  const longest = Math.min(extent.maxLength, Math.max(0, ...texts.map(({ length }) => length)));
  return (
    withoutEarlierBinaries ||
    (extent.entries > 0 && reduce({ entries: 2 * Math.floor(extent.entries / 4) })) ||
    (longest > SHORTEST_EXCERPT && reduce({ maxLength: Math.floor(longest / 2) })) ||
    withoutBinaries || { type: "tooLong" }
  );
};
