// A reply token sends one message free of quota, soon after its event. Each token goes to one part, and all other parts
// are pushed with a retry key.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type DeliveryError,
  type KeyValues,
  notSent,
  type OutboundPart,
  type StoreError,
  shortKey,
} from "../../sdk/index.js";

/** LINE promises a minute. This leaves room for a request that is still in flight. */
export const TOKEN_LIFE_MS = 50_000;
const KEPT_MS = 24 * 60 * 60_000;

const ReplyToken = Schema.Struct({ token: Schema.String, expiresAt: Schema.Number });
export type ReplyToken = typeof ReplyToken.Type;
const isReplyToken = Schema.is(ReplyToken);

/** The token of the message that this part answers, if it is alive and no other part has it. */
export type Grant = (part: OutboundPart) => Effect.Effect<ReplyToken | undefined, StoreError>;

export const makeGrant =
  (state: KeyValues): Grant =>
  ({ key, message: { relation }, firstAttemptAt }) =>
    Effect.gen(function* () {
      const reply = relation && "context" in relation ? relation.context : undefined;
      if (!isReplyToken(reply) || firstAttemptAt >= reply.expiresAt) return undefined;
      const name = `reply:${shortKey(reply.token, 32)}`;
      const holder = yield* state.get(name, Schema.String);
      if (holder === undefined) yield* state.set(name, key, KEPT_MS);
      return (holder ?? key) === key ? reply : undefined;
    });

/** The parts whose token LINE refused before any attempt could have used it. They were pushed, and are pushed again. */
export interface TokenRefusals {
  readonly add: (part: OutboundPart) => Effect.Effect<void, DeliveryError>;
  readonly has: (part: OutboundPart) => Effect.Effect<boolean, DeliveryError>;
}

const storeIsDown = ({ message }: StoreError): DeliveryError => notSent("transient", message);

export const makeTokenRefusals = (state: KeyValues): TokenRefusals => ({
  add: ({ key }) => Effect.mapError(state.set(`refused:${key}`, true, KEPT_MS), storeIsDown),
  has: ({ key }) =>
    Effect.mapBoth(state.get(`refused:${key}`, Schema.Boolean), { onFailure: storeIsDown, onSuccess: Boolean }),
});
