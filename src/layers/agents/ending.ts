// How a model's answer ended, so that one that is empty, cut off or filtered never passes as whole.
import * as Either from "effect/Either";
import { notice, type Wording } from "../../domain/settings/Notices.js";
import { escapePunctuation } from "../../domain/Text.js";
import { AgentError } from "../../domain/turn/AgentEvent.js";
import { withoutSilenceMarker } from "../../domain/turn/Silence.js";

export type Ending = "whole" | "cutOff" | "filtered" | "broken";

/** Takes the finish reasons of chat-completion servers, the AI SDK and the Agent Client Protocol. */
export const endingOf = (reason: string): Ending => {
  if (/^(?:stop|stop_sequence|end_turn|eos|eos_token|complete|tool.calls|tool_use|function_call)$/i.test(reason))
    return "whole";
  if (/error|abort|malformed|insufficient/i.test(reason)) return "broken";
  return /filter|safety|recitation|refusal|prohibited|blocklist|sensitive/i.test(reason) ? "filtered" : "cutOff";
};

/** What to add to the answer's text, or why it cannot be sent. `code` is for the operator. */
export const checkEnding = (
  wording: Wording,
  ending: Ending,
  text: string,
  code = "",
): Either.Either<string, AgentError> => {
  const fail = (message: string, more?: Pick<AgentError, "notice" | "outage">): Either.Either<never, AgentError> =>
    Either.left(new AgentError({ message: message + code, ...more }));
  if (ending === "filtered") return fail("The model's answer was stopped by a content filter", { notice: "filtered" });
  if (ending === "broken") return fail("The model's server gave up on its answer", { outage: { maxTries: 3 } });
  if (ending === "whole") return text.trim() === "" ? fail("The model gave an empty answer") : Either.right("");
  if (withoutSilenceMarker(text).trim() === "")
    return fail("The model reached its token limit before its answer", { notice: "unfinished" });
  const closesFence = text.split("```").length % 2 === 0 ? "\n```" : "";
  return Either.right(`${closesFence}\n\n${escapePunctuation(notice(wording, "cutOff"))}`);
};
