import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import type { AccountHost } from "../services/ports/AccountHost.js";
import { Adapter, type ChannelMessageAdapter } from "../services/ports/Adapter.js";
import type { ChannelDefinition, ChannelSetupError } from "../services/ports/Channel.js";
import type { Transports } from "../services/ports/transport/Transports.js";

export type AdapterEffect = Effect.Effect<
  ChannelMessageAdapter,
  ChannelSetupError,
  AccountHost | Transports | Scope.Scope
>;

export interface ChannelOptions<Config, Encoded> extends Omit<ChannelDefinition<Config, Encoded>, "layer"> {
  /** Builds one account's adapter, without reaching the platform: that is the job of `login` and `receive.source`. */
  readonly make: (config: Config) => AdapterEffect;
}

export const defineChannelMessageAdapter = <Config, Encoded>({
  make,
  ...declaration
}: ChannelOptions<Config, Encoded>): ChannelDefinition<Config, Encoded> => ({
  ...declaration,
  layer: (config) =>
    Layer.scoped(
      Adapter,
      Effect.suspend(() => make(config)),
    ),
});
