// Checks the addresses in a config, so that a wrong one fails at load time instead of at the first send.

import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Layer from "effect/Layer";
import type { McpSettings, ScheduleSettings } from "../../domain/settings/AutomationSettings.js";
import { type NotifySettings, notifyAddresses } from "../../domain/settings/NotifySettings.js";
import type { AccountSpec } from "../../services/account/RuntimeConfig.js";
import { requestProblem, targetOf } from "../../services/outbound/Validate.js";
import { Adapter, type ChannelMessageAdapter } from "../../services/ports/Adapter.js";
import { type AnyChannel, ChannelSetupError } from "../../services/ports/Channel.js";

interface Address {
  readonly account: string;
  readonly to: string;
  readonly threadId?: string;
}

export interface Addressing {
  readonly alerts?: Address;
  readonly schedules?: Readonly<Record<string, ScheduleSettings>>;
  readonly mcp?: McpSettings;
  readonly notify?: Readonly<Record<string, NotifySettings>>;
}

/** `at` is the key that holds it. */
type Placed = Address & { readonly at: ReadonlyArray<string> };

export const addressesIn = ({ alerts, schedules = {}, notify = {}, mcp }: Addressing): ReadonlyArray<Placed> => [
  ...(alerts ? [{ ...alerts, at: ["alerts"] }] : []),
  ...Object.entries(schedules).map(([name, address]) => ({ ...address, at: ["schedules", name] })),
  ...notifyAddresses(notify),
  ...Object.entries(mcp?.targets ?? {}).map(([name, address]) => ({ ...address, at: ["mcp", "targets", name] })),
];

export const checkAddresses = (
  { id, channel }: AccountSpec,
  adapter: ChannelMessageAdapter,
  addresses: ReadonlyArray<Placed>,
): Effect.Effect<void, ChannelSetupError> => {
  const problemWith = (address: Address): string | undefined => {
    const target = targetOf({ channel: channel.id, adapter }, adapter.capabilities ?? channel.capabilities, address);
    return Either.isLeft(target) ? target.left.message : undefined;
  };
  const problems = addresses
    .filter(({ account }) => account === id)
    .flatMap((address) => {
      const problem = requestProblem(address)?.message ?? problemWith(address);
      return problem ? `${address.at.join(".")}: ${problem}` : [];
    });
  return problems.length === 0 ? Effect.void : new ChannelSetupError({ message: problems.join("\n") });
};

/** Only an adapter can parse an address, so the check runs when the adapter is built, before any account changes. */
export const checkingAddresses = (spec: AccountSpec, addresses: ReadonlyArray<Placed>): AccountSpec => {
  if (!addresses.some(({ account }) => account === spec.id)) return spec;
  const layer: AnyChannel["layer"] = (config) =>
    Layer.tap(spec.channel.layer(config), (built) => checkAddresses(spec, Context.get(built, Adapter), addresses));
  return { ...spec, isAddressed: true, channel: { ...spec.channel, layer } };
};
