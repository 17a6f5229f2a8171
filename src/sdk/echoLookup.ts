// A `presence` lookup for platforms that have no history API, but echo the account's own messages to its source.

import * as Effect from "effect/Effect";
import { setBounded } from "../domain/BoundedMap.js";
import type { DeliveryError } from "../domain/message/Failure.js";
import type { KeyValues } from "../services/ports/AccountHost.js";
import type { OutboundPart, Reconciliation } from "../services/ports/Adapter.js";
import { makeOwnMessages, type OwnMessage, type OwnMessages } from "./ownMessages.js";

const KEPT = 1000;

export interface EchoLookup extends Pick<OwnMessages, "track"> {
  /** The source calls this for each of the account's own messages. The newest are kept, in memory only. */
  readonly see: (targetId: string, message: OwnMessage) => void;
  /** Use it as `reconcileUnknownSend`. */
  readonly find: (part: OutboundPart) => Effect.Effect<Reconciliation, DeliveryError>;
}

export const makeEchoLookup = (state: KeyValues): EchoLookup => {
  const { track, find } = makeOwnMessages(state);
  const seen = new Map<string, OwnMessage & { readonly targetId: string }>();
  return {
    track,
    see: (targetId, message) => setBounded(seen, message.id, { ...message, targetId }, KEPT),
    find: (part) =>
      find(part, () => Effect.succeed([...seen.values()].filter(({ targetId }) => targetId === part.target.id))),
  };
};
