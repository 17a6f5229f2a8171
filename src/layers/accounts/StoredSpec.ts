import * as Effect from "effect/Effect";
import type { Installation } from "../../domain/admin/AccountRequests.js";
import type { AccountSpec } from "../../services/account/RuntimeConfig.js";
import type { AccountKeys } from "../../services/account/StoredAccounts.js";
import { BUILT_IN_CHANNELS } from "../config/Channels.js";
import type { Config } from "../config/Config.js";
import { ConfigError, configError } from "../config/decode.js";
import { accountOf, mustName } from "../config/ResolveConfig.js";
import { withAppKeys } from "../config/SlackAppConfig.js";

/** A stored account, decoded as one in the file is. An installation's takes its app's keys as they are now. */
export const storedSpec = Effect.fnUntraced(function* (
  id: string,
  keys: AccountKeys | undefined,
  installation: Installation | undefined,
  { slackApps, folder }: Config,
  agentNames: ReadonlySet<string>,
): Effect.fn.Return<AccountSpec, ConfigError> {
  if (keys === undefined) return yield* new ConfigError({ message: "Its config was discarded with a lost key" });
  if (!BUILT_IN_CHANNELS.has(String(keys.channel)))
    return yield* configError(["accounts", id, "channel"], "is not built into this version");
  const app = installation && slackApps[installation.app];
  if (installation && app === undefined)
    return yield* configError(
      ["slackApps", installation.app],
      "is the app that it was installed from, and is not in the config",
    );
  const spec = yield* accountOf(id, app ? withAppKeys(app, keys) : keys, folder);
  yield* mustName("agent", agentNames, spec.settings.agent, ["accounts", id, "agent"]);
  return spec;
});
