import type * as Sdk from "@matrix-org/matrix-sdk-crypto-wasm";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import { type AdapterError, type KeyValues, makeKeyedMutex, notSent, parseJson } from "../../../sdk/index.js";
import { Content } from "../events.js";
import type { Rooms } from "../rooms.js";
import type { Cipher, Session } from "../session.js";
import { publishDevice } from "./device.js";
import { attempt, type CryptoSdk, type Machine, openMachine } from "./machine.js";

const MEGOLM = "m.megolm.v1.aes-sha2";
const isClear = Schema.is(Schema.Struct({ type: Schema.String, content: Content }));

/** Made anew for each call, which consumes them. An id that the package rejects cannot have devices, and is skipped. */
const userIds = (sdk: CryptoSdk, ids: ReadonlyArray<string> = []): Array<Sdk.UserId> =>
  ids.flatMap((id) =>
    Either.getOrElse(
      Either.try(() => [new sdk.UserId(id)]),
      () => [],
    ),
  );

/** A room may ask for its key to be replaced sooner than the default, but not later. */
const settingsOf = (sdk: CryptoSdk, room: Content, joinedOnly: boolean): Sdk.EncryptionSettings => {
  const settings = new sdk.EncryptionSettings();
  const sooner = (usual: bigint, asked: unknown, unit: bigint): bigint => {
    const wanted = typeof asked === "number" && Number.isSafeInteger(asked) && asked > 0 ? BigInt(asked) * unit : usual;
    return wanted < usual ? wanted : usual;
  };
  settings.rotationPeriod = sooner(settings.rotationPeriod, room.rotation_period_ms, 1000n);
  settings.rotationPeriodMessages = sooner(settings.rotationPeriodMessages, room.rotation_period_msgs, 1n);
  settings.historyVisibility = joinedOnly ? sdk.HistoryVisibility.Joined : sdk.HistoryVisibility.Invited;
  settings.sharingStrategy = sdk.CollectStrategy.allDevices();
  return settings;
};

const makeEncrypt = (sdk: CryptoSdk, { use, save, deliver, flush }: Machine, rooms: Rooms): Cipher["encrypt"] => {
  // A room's threads send concurrently and share one room key, so each room has a lock.
  const lockRoom = makeKeyedMutex();
  const tracked = new WeakSet<object>();
  return (room, type, content) =>
    Effect.gen(function* () {
      const settings = yield* rooms.state(room, "m.room.encryption");
      if (settings?.algorithm !== MEGOLM) return yield* notSent("permission", `Room ${room} does not use ${MEGOLM}`);
      const joinedOnly = (yield* rooms.state(room, "m.room.history_visibility"))?.history_visibility === "joined";
      const members = yield* rooms.members(room);
      const readers = [...members].filter(([, { joined }]) => joined || !joinedOnly).map(([id]) => id);
      if (!tracked.has(members)) {
        yield* use((olm) => olm.updateTrackedUsers(userIds(sdk, [...members.keys()])));
        yield* flush;
        tracked.add(members);
      }
      const claim = yield* use((olm) => olm.getMissingSessions(userIds(sdk, readers)));
      if (claim) yield* deliver(claim);
      const shares = yield* use((olm) =>
        olm.shareRoomKey(new sdk.RoomId(room), userIds(sdk, readers), settingsOf(sdk, settings, joinedOnly)),
      );
      yield* Effect.forEach(shares, deliver);
      const sealed = yield* use((olm) => olm.encryptRoomEvent(new sdk.RoomId(room), type, JSON.stringify(content)));
      yield* save;
      return JSON.parse(sealed) as Content;
    }).pipe((encrypting) => lockRoom(room, encrypting));
};

const makeDecrypt =
  (sdk: CryptoSdk, { use }: Machine): Cipher["decrypt"] =>
  (room, event) =>
    use(async (olm) => {
      try {
        const settings = new sdk.DecryptionSettings(sdk.TrustRequirement.Untrusted);
        const clear = parseJson(
          (await olm.decryptRoomEvent(JSON.stringify(event), new sdk.RoomId(room), settings)).event,
        );
        if (isClear(clear)) return { ...event, type: clear.type, content: clear.content };
        return { reason: "what it holds is not an event", awaitsKey: false };
      } catch (error) {
        const { DecryptionErrorCode: Code } = sdk;
        const code = error instanceof sdk.MegolmDecryptionError ? error.code : Code.UnableToDecrypt;
        return { reason: Code[code], awaitsKey: code === Code.MissingRoomKey || code === Code.UnknownMessageIndex };
      }
    });

export const openCipher = Effect.fnUntraced(function* (
  sdk: CryptoSdk,
  { api, rooms, self: { userId, deviceId } }: Omit<Session, "cipher">,
  state: KeyValues,
): Effect.fn.Return<Cipher | string, AdapterError, Scope.Scope> {
  if (deviceId === undefined) return "this token has no device. Use one from an ordinary login";
  const machine = yield* openMachine(sdk, api, state, userId, deviceId);
  const obstacle = yield* publishDevice(api, machine, userId, deviceId);
  if (obstacle !== undefined) return obstacle;
  return {
    encrypt: makeEncrypt(sdk, machine, rooms),
    decrypt: makeDecrypt(sdk, machine),
    absorb: ({ to_device, device_lists, device_one_time_keys_count = {}, device_unused_fallback_key_types: spare }) =>
      Effect.zipRight(
        machine.use((olm) =>
          olm.receiveSyncChanges(
            JSON.stringify(to_device?.events ?? []),
            new sdk.DeviceLists(userIds(sdk, device_lists?.changed), userIds(sdk, device_lists?.left)),
            new Map(Object.entries(device_one_time_keys_count)),
            spare && new Set(spare),
          ),
        ),
        machine.flush,
      ),
    encryptFile: (file) =>
      attempt("encrypt a file", async () => {
        const sealed = sdk.Attachment.encrypt(new Uint8Array(await file.arrayBuffer()));
        const result = { data: new Blob([sealed.encryptedData]), keys: JSON.parse(sealed.mediaEncryptionInfo ?? "") };
        sealed.free();
        return result;
      }),
  };
});
