// A `presence` lookup for platforms with no history to ask, whose source shows the account its own messages.
import * as Effect from "effect/Effect";
import type { DeliveryError } from "../domain/message/Failure.js";
import type { KeyValues } from "../services/ports/AccountHost.js";
import type { OutboundPart, Reconciliation } from "../services/ports/Adapter.js";
import { makeOwnMessages, type OwnMessage, type OwnMessages } from "./ownMessages.js";

const KEPT = 1000;

export interface Sightings extends Pick<OwnMessages, "track"> {
  /** For the source. The newest are kept, in memory only. */
  readonly see: (targetId: string, message: OwnMessage) => void;
  /** Fit to be `reconcileUnknownSend`. */
  readonly find: (part: OutboundPart) => Effect.Effect<Reconciliation, DeliveryError>;
}

export const makeSightings = (state: KeyValues): Sightings => {
  const { track, find } = makeOwnMessages(state);
  const seen = new Map<string, OwnMessage & { readonly targetId: string }>();
  return {
    track,
    see: (targetId, message) => {
      seen.set(message.id, { ...message, targetId });
      if (seen.size > KEPT) seen.delete(seen.keys().next().value as string);
    },
    find: (part) =>
      find(part, () => Effect.succeed([...seen.values()].filter(({ targetId }) => targetId === part.target.id))),
  };
};
