// A direct message goes to a nickname, and someone else may have taken that by the time a late answer is sent.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { beforeSend, type DeliveryError, notSent, type OutboundPart } from "../../sdk/index.js";
import { refusalIn } from "./errors.js";
import type { Exchange } from "./exchange.js";
import { command } from "./line.js";
import { lowerCase } from "./names.js";
import type { Presence } from "./presence.js";

/** How long a nickname check is trusted. Checking before every line would double what the flood limit counts. */
const TRUSTED_MS = 30_000;
const MAX_CONFIRMED = 1000;
const [WHOIS_USER, WHOIS_ACCOUNT] = ["311", "330"];

export type CheckRecipient = (part: OutboundPart) => Effect.Effect<void, DeliveryError>;

export const makeCheckRecipient = (ask: Exchange["ask"], { same }: Presence): CheckRecipient => {
  const confirmedAt = new Map<string, number>();
  return Effect.fnUntraced(function* ({ target: { id: nick, holderId }, message: { relation } }) {
    if (holderId === undefined) return;
    // A reply's context holds the time at which the message that it answers arrived.
    const askedAt = relation && "context" in relation && typeof relation.context === "number" ? relation.context : 0;
    const now = yield* Clock.currentTimeMillis;
    const key = `${nick} ${holderId}`;
    if (now - Math.max(askedAt, confirmedAt.get(key) ?? 0) < TRUSTED_MS) return;
    const replies = yield* Effect.mapError(ask(command("WHOIS", nick)), beforeSend);
    const ids = replies.flatMap(({ verb, params: [, about = "", name, host] }) => {
      if (!same(about, nick)) return [];
      return verb === WHOIS_USER ? `${about}!${name}@${host}` : verb === WHOIS_ACCOUNT ? `account:${name}` : [];
    });
    if (!ids.map(lowerCase).includes(holderId)) {
      return yield* refusalIn(replies, nick, same) ??
        notSent("not_found", `${nick} is no longer the person who asked`, { missing: "conversation" });
    }
    if (confirmedAt.size >= MAX_CONFIRMED) confirmedAt.clear();
    confirmedAt.set(key, now);
  });
};
