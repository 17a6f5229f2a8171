// The linked device's keys, kept in the gateway's store.
import type { AuthenticationCreds, AuthenticationState, SignalKeyStore } from "baileys";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Runtime from "effect/Runtime";
import * as Schema from "effect/Schema";
import type { KeyValues, StoreError } from "../../../sdk/index.js";
import type { Baileys } from "./library.js";

export interface Device {
  /** Baileys changes `auth.creds` in place. */
  readonly auth: AuthenticationState;
  /** When its pairing began. Anything said before that is history. */
  readonly since: number;
  /** Encrypts the keys of inbound files, which are stored with their messages. */
  readonly secret: Redacted.Redacted<string>;
  readonly save: Effect.Effect<void, StoreError>;
}

export interface Devices {
  /** The device that has been paired, if there is one. */
  readonly paired: Effect.Effect<Device | undefined, StoreError>;
  readonly create: (now: number) => Device;
  readonly forget: Effect.Effect<void, StoreError>;
}

const DEVICE = "device";
const Stored = Schema.Struct({ creds: Schema.String, since: Schema.Number });

export const makeDevices = (baileys: Baileys, store: KeyValues, runtime: Runtime.Runtime<never>): Devices => {
  const write = (value: unknown): string => JSON.stringify(value, baileys.BufferJSON.replacer);
  const read = (text: string): object => JSON.parse(text, baileys.BufferJSON.reviver);

  /** Keys are stored under a prefix made from the device's key, so a new pairing never reads an old one's sessions. */
  const keysOf = ({ noiseKey }: AuthenticationCreds): SignalKeyStore => {
    const name = (type: string, id: string): string =>
      `${Buffer.from(noiseKey.public).toString("hex", 0, 8)}:${type}:${id}`;
    const revive = (type: string, text: string): object =>
      type === "app-state-sync-key" ? baileys.proto.Message.AppStateSyncKeyData.fromObject(read(text)) : read(text);
    return {
      get: async (type, ids) => {
        const texts = await Runtime.runPromise(
          runtime,
          Effect.forEach(ids, (id) => store.get(name(type, id), Schema.String)),
        );
        return Object.fromEntries(
          texts.flatMap((text, at) => (text === undefined ? [] : [[ids[at], revive(type, text)]])),
        );
      },
      set: (data) => {
        const writes = Object.entries(data).flatMap(([type, values]) =>
          Object.entries(values).map(([id, value]) =>
            value ? store.set(name(type, id), write(value)) : store.remove(name(type, id)),
          ),
        );
        // Concurrent writes share one commit.
        return Runtime.runPromise(runtime, Effect.all(writes, { concurrency: "unbounded", discard: true }));
      },
    };
  };

  const deviceOf = (creds: AuthenticationCreds, since: number): Device => ({
    auth: { creds, keys: keysOf(creds) },
    since,
    secret: Redacted.make(Buffer.from(creds.noiseKey.private).toString("base64")),
    save: Effect.suspend(() => (creds.me ? store.set(DEVICE, { creds: write(creds), since }) : Effect.void)),
  });

  return {
    paired: Effect.map(
      store.get(DEVICE, Stored),
      (stored) => stored && deviceOf(read(stored.creds) as AuthenticationCreds, stored.since),
    ),
    create: (now) => deviceOf(baileys.initAuthCreds(), now),
    // The device record is removed first, so a crash never leaves a device with half of its keys.
    forget: Effect.zipRight(store.remove(DEVICE), store.clear),
  };
};
