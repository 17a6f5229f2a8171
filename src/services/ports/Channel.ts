import * as Data from "effect/Data";
import type * as Layer from "effect/Layer";
import type * as Schema from "effect/Schema";
import type { MessageCapabilities } from "../../domain/message/Capabilities.js";
import type { AccountHost } from "./AccountHost.js";
import type { Adapter } from "./Adapter.js";
import type { Transports } from "./transport/Transports.js";

/** An adapter cannot be built as configured. The message names the remedy, such as a package to install. */
export class ChannelSetupError extends Data.TaggedError("ChannelSetupError")<{ readonly message: string }> {}

export type AdapterLayer = Layer.Layer<Adapter, ChannelSetupError, AccountHost | Transports>;

export interface ChannelDefinition<Config = unknown, Encoded = unknown> {
  /** What an account's `channel` key says. */
  readonly id: string;
  readonly label: string;
  /** The account's own keys: a struct, whose names differ from the keys that every account has. */
  readonly config: Schema.Schema<Config, Encoded>;
  readonly capabilities: MessageCapabilities;
  /** Building it must not reach the platform: sends are accepted and rendered while an account is offline. */
  layer(config: Config): AdapterLayer;
}

/** A channel whose config type is not known. */
export interface AnyChannel extends Omit<ChannelDefinition, "config"> {
  readonly config: Schema.Schema.AnyNoContext;
}
