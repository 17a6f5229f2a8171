import type * as Library from "baileys";
import * as Effect from "effect/Effect";
import { type ChannelSetupError, loadOptionalPeer } from "../../../sdk/index.js";

export type Baileys = typeof Library;
export type LoadBaileys = () => Promise<Baileys>;

/** How libsignal, under Baileys, begins the lines on which it prints a whole session with its private keys. */
const KEY_DUMPS = new Set<unknown>([
  "Closing session:",
  "Opening session:",
  "Removing old closed session:",
  "Session already closed",
]);
const suppressed = new WeakSet<object>();

/** libsignal takes no logger, so the console is the only place to stop them. */
const suppressKeyDumps = (): void => {
  for (const level of ["info", "warn"] as const) {
    const print = console[level];
    if (suppressed.has(print)) continue;
    console[level] = (...line: Array<unknown>): void => (KEY_DUMPS.has(line[0]) ? undefined : print(...line));
    suppressed.add(console[level]);
  }
};

export const loadLibrary = (load: LoadBaileys): Effect.Effect<Baileys, ChannelSetupError> =>
  Effect.tap(loadOptionalPeer("baileys@7.0.0-rc14", load), suppressKeyDumps);

const discard = (): void => undefined;

/** Baileys logs whole messages and keys. */
export const silentLogger: Library.SocketConfig["logger"] = {
  level: "silent",
  child: () => silentLogger,
  trace: discard,
  debug: discard,
  info: discard,
  warn: discard,
  error: discard,
};
