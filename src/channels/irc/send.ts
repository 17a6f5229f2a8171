import * as Effect from "effect/Effect";
import { beforeSend, type DeliveryError, notSent, type OutboundPart, type PartReceipt } from "../../sdk/index.js";
import { refusalIn } from "./errors.js";
import { command, parseMask } from "./line.js";
import { resolveTarget } from "./names.js";
import type { Session } from "./session.js";
import { MAX_LINE_BYTES, relayedBytes } from "./text.js";

export const sendLine = Effect.fnUntraced(function* (
  { presence, hasTags, ask, enter, checkRecipient }: Session,
  part: OutboundPart,
): Effect.fn.Return<PartReceipt, DeliveryError> {
  const { target, text, replyToId: quoted } = part;
  const checked = resolveTarget(target.id, target.threadId);
  if (typeof checked === "string") return yield* notSent("not_found", checked, { missing: "conversation" });
  // A line of nothing but control codes has nothing left to show.
  if (text === "") return {};
  yield* Effect.mapError(enter(checked.id), beforeSend);
  yield* checkRecipient(part);
  // The server would silently truncate it. Refusing makes the core split it again for the current mask.
  if (relayedBytes(presence.self(), checked.id, text) > MAX_LINE_BYTES) {
    return yield* notSent("invalid_payload", "The line is too long for the bot's present mask");
  }
  // An id of our own making has a space, and means nothing to the server.
  const replyToId = hasTags && /^[!-~]{1,256}$/.test(quoted ?? "") ? quoted : undefined;
  const tags = { "+reply": replyToId, "+draft/reply": replyToId };
  const replies = yield* ask({ ...command("PRIVMSG", checked.id, text), tags });
  const refusal = refusalIn(replies, checked.id, presence.same);
  if (refusal) return yield* refusal;
  const echo = replies.find(
    ({ verb, source }) => verb === "PRIVMSG" && presence.same(parseMask(source).nick, presence.self().nick),
  );
  return { platformMessageId: echo?.tags.msgid, replyToId };
});
