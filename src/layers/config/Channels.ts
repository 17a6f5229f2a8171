import { isAbsolute, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import { suggestion } from "../../domain/Problems.js";
import type { AnyChannel } from "../../services/ports/Channel.js";
import { type ConfigError, configError } from "./decode.js";

/** A channel's code is loaded only when an account uses it. */
const LOADERS = {
  qa: () => import("../../channels/qa/index.js"),
  web: () => import("../../channels/web/index.js"),
  telegram: () => import("../../channels/telegram/index.js"),
  slack: () => import("../../channels/slack/index.js"),
  discord: () => import("../../channels/discord/index.js"),
  matrix: () => import("../../channels/matrix/index.js"),
  mattermost: () => import("../../channels/mattermost/index.js"),
  irc: () => import("../../channels/irc/index.js"),
  msteams: () => import("../../channels/msteams/index.js"),
  feishu: () => import("../../channels/feishu/index.js"),
  qqbot: () => import("../../channels/qqbot/index.js"),
  whatsapp: () => import("../../channels/whatsapp/index.js"),
  googlechat: () => import("../../channels/googlechat/index.js"),
  line: () => import("../../channels/line/index.js"),
  signal: () => import("../../channels/signal/index.js"),
  imessage: () => import("../../channels/imessage/index.js"),
  bluebubbles: () => import("../../channels/bluebubbles/index.js"),
  "nextcloud-talk": () => import("../../channels/nextcloud-talk/index.js"),
  nostr: () => import("../../channels/nostr/index.js"),
  "synology-chat": () => import("../../channels/synology-chat/index.js"),
  tlon: () => import("../../channels/tlon/index.js"),
  twitch: () => import("../../channels/twitch/index.js"),
  zalo: () => import("../../channels/zalo/index.js"),
  "zalo-personal": () => import("../../channels/zalo-personal/index.js"),
};
export type BuiltInChannels = typeof LOADERS;

export const BUILT_IN_CHANNELS: ReadonlyMap<string, () => Promise<{ readonly default: AnyChannel }>> = new Map(
  Object.entries(LOADERS),
);

const isChannel = (value: unknown): value is AnyChannel =>
  Predicate.isRecord(value) &&
  typeof value.id === "string" &&
  typeof value.layer === "function" &&
  Schema.isSchema(value.config) &&
  Predicate.isRecord(value.capabilities);

const importFrom = async (name: string, folder: string): Promise<{ readonly default?: unknown }> => {
  // A path is no URL: # and % are ordinary characters in it.
  if (name.startsWith(".") || isAbsolute(name)) return import(pathToFileURL(resolve(folder, name)).href);
  const packages = await import("import-meta-resolve");
  return import(packages.resolve(name, pathToFileURL(join(folder, "/")).href));
};

/** `given` is a built-in's id, a package or file as seen from `folder`, or a channel itself. */
export const loadChannel = (
  given: unknown,
  folder: string,
  at: ReadonlyArray<string>,
): Effect.Effect<AnyChannel, ConfigError> => {
  if (isChannel(given)) return Effect.succeed(given);
  const ids = [...BUILT_IN_CHANNELS.keys()];
  if (typeof given !== "string" || given.trim() === "")
    return configError(at, `is required. Expected one of: ${ids.join(", ")}`);
  const name = given.trim();
  const builtIn = BUILT_IN_CHANNELS.get(name.toLowerCase());
  if (builtIn) return Effect.map(Effect.promise(builtIn), (module) => module.default);
  return Effect.tryPromise({
    try: () => importFrom(name, folder),
    catch: (cause) =>
      configError(
        at,
        `"${name}" is not built in, and cannot be loaded (${String(cause).split("\n")[0]}). ${suggestion(name, ids)}`,
      ),
  }).pipe(
    Effect.map((module) => module.default),
    Effect.filterOrFail(isChannel, () =>
      configError(at, `the default export of "${name}" is not a channel made by defineChannelMessageAdapter`),
    ),
  );
};
