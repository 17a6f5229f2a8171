import { type DeliveryError, type DeliveryFailureKind, notSent } from "../../sdk/index.js";
import type { Line } from "./line.js";

/** Our own wording, because a server's error text can quote the message. */
const REFUSALS: Readonly<Record<string, readonly [DeliveryFailureKind, string]>> = {
  263: ["rate_limit", "the server is busy"],
  401: ["not_found", "nobody by that name is online"],
  403: ["not_found", "there is no such channel"],
  404: ["permission", "the bot may not speak there. List it under channels, and check its bans and modes"],
  405: ["permission", "the bot is in too many channels"],
  412: ["invalid_payload", "there is no text to send"],
  417: ["invalid_payload", "the line is too long"],
  437: ["transient", "it is unavailable for now"],
  439: ["rate_limit", "the bot is changing targets too fast"],
  442: ["permission", "the bot is not in that channel. List it under channels"],
  471: ["permission", "the channel is full"],
  473: ["permission", "the channel is by invitation only"],
  474: ["permission", "the bot is banned there"],
  475: ["permission", "the channel's key is missing or wrong"],
  477: ["permission", "it takes a registered account. Set sasl"],
  486: ["permission", "it takes a registered account. Set sasl"],
  707: ["rate_limit", "the bot is changing targets too fast"],
  716: ["permission", "they take messages only from people they have accepted"],
};

/** These name no target. */
const ERRORS_WITHOUT_TARGET = ["263", "412", "417"];
const RATE_LIMIT_WAIT_MS = 30_000;

/** The refusal among the replies to a command for `target`, if there is one. */
export const refusalIn = (
  replies: ReadonlyArray<Line>,
  target: string,
  same: (a: string, b: string) => boolean,
): DeliveryError | undefined => {
  const refusal = replies.find(({ verb, params }) => {
    if (verb === "FAIL" || ERRORS_WITHOUT_TARGET.includes(verb)) return true;
    return (/^[459]\d\d$/.test(verb) || Object.hasOwn(REFUSALS, verb)) && same(params[1] ?? "", target);
  });
  if (refusal === undefined) return undefined;
  const code = refusal.verb === "FAIL" ? `FAIL ${refusal.params[1]}` : refusal.verb;
  const [kind, reason] = REFUSALS[code] ?? ["permission", "the server does not allow it"];
  return notSent(kind, `IRC refused ${target} (${code}): ${reason}`, {
    missing: kind === "not_found" ? "conversation" : undefined,
    retryAfterMs: kind === "rate_limit" ? RATE_LIMIT_WAIT_MS : undefined,
  });
};
