// The rules for which accounts may be unloaded, and when.
import { isDeepStrictEqual } from "node:util";
import type { AccountStatus } from "../../domain/AccountStatus.js";
import { guaranteeOf } from "../../domain/message/Capabilities.js";
import { type AccountSpec, buildVersionOf } from "../account/RuntimeConfig.js";

/** When an account was last named by a request or by stored work. Times are monotonic. */
export interface Usage {
  readonly lastAt: number;
  /** It was needed again soon after it was unloaded. */
  readonly isRegular: boolean;
}

/** All that is kept of an account that is not built. */
export interface Unloaded {
  spec: AccountSpec;
  /** As it was last shown, which is `starting` until it has been built once. */
  status: AccountStatus;
  readonly usage: Usage;
}

export const NEVER_USED: Usage = { lastAt: Number.NEGATIVE_INFINITY, isRegular: false };

const UNLOAD_AFTER_MS = 5 * 60_000;
/** With more accounts built than this, one that was used only once is unloaded sooner. */
const MANY_BUILT = 300;
const UNLOAD_SOONER_AFTER_MS = 5000;

export const notYetBuilt = (spec: AccountSpec, now: number): Unloaded => {
  const { id, channel } = spec;
  const guarantee = guaranteeOf(channel.capabilities);
  const status: AccountStatus = { id, channel: channel.id, state: "starting", since: now, guarantee, warnings: [] };
  return { spec, status, usage: NEVER_USED };
};

export const usageAfterLoad = ({ lastAt }: Usage, now: number): Usage => ({
  lastAt: now,
  isRegular: now - lastAt < UNLOAD_AFTER_MS,
});

/** Loading costs a login, so an account in regular use stays built however many there are. */
export const isUnused = ({ lastAt, isRegular }: Usage, builtCount: number, now: number): boolean =>
  now - lastAt >= (isRegular || builtCount <= MANY_BUILT ? UNLOAD_AFTER_MS : UNLOAD_SOONER_AFTER_MS);

/** A turn looks up a staff chat's account without waiting, and an address in the config is checked by a built adapter. */
export const mustStayBuilt = ({ isAddressed, settings }: AccountSpec): boolean =>
  isAddressed === true || settings.staff !== undefined;

/** Whether this config needs nothing from the platform or the adapter before the account's next use. */
export const staysUnloadedWith = ({ spec, status }: Unloaded, next: AccountSpec): boolean =>
  !mustStayBuilt(next) &&
  status.state !== "parked" &&
  buildVersionOf(spec) === buildVersionOf(next) &&
  isDeepStrictEqual(spec.settings.commands, next.settings.commands);
