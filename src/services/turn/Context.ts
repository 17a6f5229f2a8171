import * as Effect from "effect/Effect";
import type { TranscriptEntry } from "../../domain/turn/Transcript.js";
import {
  type ContextVisibility,
  type ConversationFacts,
  type MessageFacts,
  type RouteFacts,
  type SenderFacts,
  type SupplementalContextFacts,
  visibleContext,
} from "../../domain/turn/TurnFacts.js";
import type { Turn, TurnMedia } from "../ports/Agent.js";

export type InboundMediaFacts = TurnMedia;

export interface TurnFacts
  extends Partial<Pick<Turn, "attempt" | "said" | "approval" | "trigger" | "observeOnly" | "transcript">> {
  readonly channel: string;
  readonly accountId: string;
  readonly messageId: string;
  /** Left out, it is made from the session and the message. */
  readonly turnId?: string;
  readonly sender: SenderFacts;
  readonly conversation: ConversationFacts;
  readonly route: RouteFacts;
  readonly message: MessageFacts;
  readonly media?: ReadonlyArray<InboundMediaFacts>;
  readonly supplemental?: SupplementalContextFacts;
  readonly contextVisibility?: ContextVisibility;
}

const NO_TRANSCRIPT: Turn["transcript"] = Effect.succeed([]);

/** From facts to what an agent sees. It is pure. */
export const buildContext = (facts: TurnFacts): Turn => ({
  id: facts.turnId ?? `${facts.route.routeSessionKey}:${facts.messageId}`,
  attempt: facts.attempt ?? 1,
  channel: facts.channel,
  account: facts.accountId,
  sessionKey: facts.route.routeSessionKey,
  conversation: facts.conversation,
  sender: facts.sender,
  messageId: facts.messageId,
  text: facts.message.bodyForAgent ?? facts.message.rawBody,
  media: facts.media ?? [],
  ...visibleContext(facts.supplemental ?? {}, facts.contextVisibility ?? "allowlist"),
  history: facts.message.inboundHistory ?? [],
  transcript: facts.transcript ?? NO_TRANSCRIPT,
  said: facts.said ?? [],
  approval: facts.approval,
  trigger: facts.trigger,
  observeOnly: facts.observeOnly ?? false,
});

/** With the number of turns kept, this bounds a session. */
const MAX_ENTRY_LENGTH = 32_000;

const clipped = (text: string): string =>
  text.length <= MAX_ENTRY_LENGTH ? text : `${text.slice(0, MAX_ENTRY_LENGTH).replace(/[\uD800-\uDBFF]$/, "")}…`;

export const heard = (
  text: string,
  sender: SenderFacts,
  conversation: ConversationFacts,
  at: number,
): TranscriptEntry => ({
  role: "user",
  text: clipped(text),
  name: conversation.kind === "direct" ? undefined : (sender.name ?? sender.username ?? sender.id),
  at,
});

export const spoken = (texts: ReadonlyArray<string>, at: number): ReadonlyArray<TranscriptEntry> => {
  const text = texts.filter(Boolean).join("\n\n");
  return text === "" ? [] : [{ role: "assistant", text: clipped(text), at }];
};

/** A turn's message as its transcript keeps it. Files are named, since their bytes are not kept. */
export const heardIn = (turn: Turn, at: number): TranscriptEntry => {
  const files = turn.media.map((file) => `[${file.kind}${file.name ? `: ${file.name}` : ""}]`);
  return heard([turn.text, ...files].filter(Boolean).join("\n"), turn.sender, turn.conversation, at);
};
