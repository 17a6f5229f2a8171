import type { MessageActor, MessageQuote } from "../../domain/message/Message.js";
import { NO_REPLY } from "../../domain/turn/AgentEvent.js";
import type { Turn } from "../../services/ports/Agent.js";
import type { InlineMedia } from "./media.js";

const nameOf = (actor: MessageActor | undefined): string | undefined => actor?.name ?? actor?.username ?? actor?.id;

const quoted = (quote: MessageQuote | undefined): object | undefined =>
  quote && { from: nameOf(quote.sender), text: quote.text };

const unlessEmpty = <A>(list: ReadonlyArray<A>): ReadonlyArray<A> | undefined => (list.length > 0 ? list : undefined);

/** One line of JSON with no `<` in it, so that nobody's words can end the element that holds it. */
export const asContext = (facts: object): string | undefined => {
  const json = JSON.stringify(facts).replaceAll("<", "\\u003c");
  return json === "{}" ? undefined : json;
};

/** What a model should know about a turn besides its text. A plain direct message has nothing. */
export const contextOf = (turn: Turn, media: ReadonlyArray<InlineMedia>): string | undefined =>
  asContext({
    from: turn.conversation.kind === "direct" ? undefined : nameOf(turn.sender),
    earlierInThisGroup: unlessEmpty(turn.history.map(({ name, text }) => ({ from: name, text }))),
    replyingTo: quoted(turn.quote),
    forwarded: quoted(turn.forwarded),
    attachmentsNotShown: unlessEmpty(media.filter((file) => file.omitted)),
    approvalDecision: turn.approval,
    automaticPrompt: turn.trigger && { ...turn.trigger, toSayNothingAnswer: NO_REPLY },
    youAlreadySentInThisAnswer: unlessEmpty(turn.said),
  });
