// The address and agent of each conversation, which follow-ups need because a session key does not hold them.
import type * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { conversationKey, MessageTarget } from "../../domain/message/Message.js";
import type { Change, Changes } from "../ports/store/Change.js";
import type { StoreError } from "../ports/store/StoreError.js";
import type { ValuesService } from "../ports/store/Values.js";
import { valueTable } from "../ports/store/ValueTable.js";

const DAY = 24 * 60 * 60 * 1000;
export const SESSION_REACHABLE_DAYS = 30;
const MAX_REMEMBERED = 10_000;

const SessionRoute = Schema.Struct({
  target: MessageTarget,
  agent: Schema.String,
  observeOnly: Schema.optional(Schema.Boolean),
});
export type SessionRoute = typeof SessionRoute.Type;

const SessionRoutes = valueTable("whereabouts", SessionRoute);

export const findSessionRoute = (
  values: ValuesService,
  accountId: string,
  conversation: string,
): Effect.Effect<SessionRoute | undefined, StoreError> => SessionRoutes.partition(accountId).get(values, conversation);

/** A route is rewritten at most once a day, so it is kept a day longer than promised. */
export const storeSessionRoute = (accountId: string, value: SessionRoute, now: number): Change =>
  SessionRoutes.partition(accountId).put(
    conversationKey(value.target),
    value,
    now + (SESSION_REACHABLE_DAYS + 1) * DAY,
  );

export interface SessionRouteCache {
  /** Empty if the same route was stored today, which spares most turns the write. */
  readonly changes: (conversation: string, value: SessionRoute) => Changes;
  readonly stored: (conversation: string, value: SessionRoute) => void;
}

export const makeSessionRouteCache = (accountId: string, now: () => number): SessionRouteCache => {
  const stamps = new Map<string, string>();
  const stampOf = ({ agent, observeOnly }: SessionRoute): string =>
    `${Math.floor(now() / DAY)} ${observeOnly} ${agent}`;
  return {
    changes: (conversation, value) =>
      stamps.get(conversation) === stampOf(value) ? [] : [storeSessionRoute(accountId, value, now())],
    stored: (conversation, value) => {
      if (stamps.size >= MAX_REMEMBERED) stamps.clear();
      stamps.set(conversation, stampOf(value));
    },
  };
};
