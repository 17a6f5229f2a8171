import * as Schema from "effect/Schema";

/** `standby` is an account that this node serves but does not run. */
export const AccountState = Schema.Literal("standby", "starting", "connected", "reconnecting", "parked", "paused");
export type AccountState = typeof AccountState.Type;

export const AccountStatus = Schema.Struct({
  id: Schema.String,
  channel: Schema.String,
  state: AccountState,
  reason: Schema.optional(Schema.String),
  since: Schema.Number,
  /** In a cluster, the address of the node that runs it. */
  node: Schema.optional(Schema.String),
  identity: Schema.optional(Schema.String),
  /** What the credentials really allow. */
  guarantee: Schema.String,
  warnings: Schema.Array(Schema.String),
  lastReceiveAt: Schema.optional(Schema.Number),
  /** When its node last finished a send. */
  lastSendAt: Schema.optional(Schema.Number),
});
export type AccountStatus = typeof AccountStatus.Type;
