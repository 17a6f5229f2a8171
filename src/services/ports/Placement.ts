import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { AccountStatus } from "../../domain/AccountStatus.js";
import type { SendPriority } from "../../domain/intent/Priority.js";
import type { StoreError } from "./store/StoreError.js";

export type LaneKind = "send" | "turn";

/** A lane has new work, or a chat that the gateway keeps has changed. */
export type SignalKind = LaneKind | "chat";

/** How messages from other nodes reach an account, whether or not it runs here. */
export interface PlacedAccount {
  readonly status: () => AccountStatus;
  readonly wake: (kind: SignalKind, conversation: string, priority?: SendPriority) => void;
  /** Reads again what another node may have stored: a pause, or who the account is. */
  readonly refresh: Effect.Effect<void, StoreError>;
}

export interface Peers {
  /** Tells the other nodes to refresh the account. */
  readonly changed: (accountId: string) => void;
  /** For a node that was deposed: waits until its own lease must have been checked, and no other node runs the account. */
  readonly untilUnowned: (accountId: string) => Effect.Effect<void>;
  /** The status on the node that runs the account, given the one here. */
  readonly statusOf: (here: AccountStatus) => AccountStatus;
}

export interface PlacementService {
  /** Runs an account or a job on the node that it belongs to, until the scope closes. The caller supervises `run`. */
  readonly place: (
    name: string,
    run: Effect.Effect<never>,
    account?: PlacedAccount,
  ) => Effect.Effect<void, never, Scope.Scope>;
  /** Wakes the account on the other nodes. It may be lost: the sweep finds the work too. */
  readonly signal: (accountId: string, kind: SignalKind, conversation: string, priority?: SendPriority) => void;
  /** None on one node. */
  readonly peers?: Peers;
}

export class Placement extends Context.Tag("waybill/Placement")<Placement, PlacementService>() {}

export const localPlacement: PlacementService = {
  place: (_accountId, run) => Effect.asVoid(Effect.forkScoped(Effect.interruptible(run))),
  signal: () => {},
};
