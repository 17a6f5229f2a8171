import type { MessageQuote } from "../../domain/message/Message.js";
import { nonEmpty } from "../../domain/NonEmpty.js";
import { NO_REPLY } from "../../domain/turn/AgentEvent.js";
import { nameOf } from "../../domain/turn/Transcript.js";
import type { Turn } from "../../services/ports/Agent.js";
import type { InlineMedia } from "./media.js";

const quoted = ({ sender, text }: MessageQuote): object => ({ from: nameOf(sender), text });

/** One message as an object, and several as a list. */
const quotedAll = (all: ReadonlyArray<MessageQuote> | undefined, last: MessageQuote | undefined): object | undefined =>
  all && all.length > 1 ? all.map(quoted) : last && quoted(last);

/** One line of JSON with no `<` in it, so that nobody's words can end the element that holds it. */
export const asContext = (facts: object): string | undefined => {
  const json = JSON.stringify(facts).replaceAll("<", "\\u003c");
  return json === "{}" ? undefined : json;
};

/** What a model should know about a turn besides its text. A plain direct message has nothing. */
export const contextOf = (turn: Turn, media: ReadonlyArray<InlineMedia>, more?: object): string | undefined =>
  asContext({
    from: turn.conversation.kind === "direct" ? undefined : nameOf(turn.sender),
    earlierInThisGroup: nonEmpty(turn.history.map(({ name, text }) => ({ from: name, text }))),
    earlierInThisThread: turn.thread?.map(quoted),
    replyingTo: quotedAll(turn.quotes, turn.quote),
    forwarded: quotedAll(turn.forwards, turn.forwarded),
    leftOut: turn.omitted,
    attachmentsOfOthers: nonEmpty(
      media.filter((file) => file.source && !file.omitted).map(({ kind, name, source }) => ({ kind, name, source })),
    ),
    attachmentsNotShown: nonEmpty(media.filter((file) => file.omitted)),
    chose: turn.choice && { control: turn.choice.id, label: turn.choice.label },
    submittedForm: turn.submission && { id: turn.submission.id, values: turn.submission.values },
    approvalDecision: turn.approval,
    automaticPrompt: turn.trigger && { ...turn.trigger, toSayNothingAnswer: NO_REPLY },
    youAlreadySentInThisAnswer: nonEmpty(turn.said),
    ...more,
  });
