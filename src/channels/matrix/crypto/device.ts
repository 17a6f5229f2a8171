// Publishes and cross-signs the device's keys on the homeserver.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { DeliveryError } from "../../../sdk/index.js";
import { Done, type MatrixApi } from "../api.js";
import { undefinedIfRefused } from "../errors.js";
import { Content } from "../events.js";
import type { Machine } from "./machine.js";

const Device = Schema.Struct({ keys: Content, signatures: Schema.Record({ key: Schema.String, value: Content }) });
const OwnKeys = Schema.Struct({
  device_keys: Schema.optional(
    Schema.Record({ key: Schema.String, value: Schema.Record({ key: Schema.String, value: Schema.Unknown }) }),
  ),
  master_keys: Schema.optional(Content),
});
const isDevice = Schema.is(Device);

const TAKEN =
  "this token's device has keys that Waybill does not hold, from another client or a lost store. " +
  "Log in again, and give the new token to Waybill alone";

/** Some clients share keys only with a device that its owner has signed. */
const crossSign = Effect.fnUntraced(function* (
  api: MatrixApi,
  machine: Machine,
): Effect.fn.Return<void, DeliveryError> {
  const requests = yield* machine.use((olm) => olm.bootstrapCrossSigning(false));
  yield* machine.save;
  if (requests.uploadKeysRequest) yield* machine.deliver(requests.uploadKeysRequest);
  const body = { json: JSON.parse(requests.uploadSigningKeysRequest.body) };
  yield* api.call({ method: "POST", path: "/keys/device_signing/upload", body }, Done);
  yield* machine.deliver(requests.uploadSignaturesRequest);
});

/** Publishes the device's keys, or says why it must not. */
export const publishDevice = Effect.fnUntraced(function* (
  api: MatrixApi,
  machine: Machine,
  userId: string,
  deviceId: string,
): Effect.fn.Return<string | undefined, DeliveryError> {
  const body = { json: { device_keys: { [userId]: [] } } };
  const published = yield* undefinedIfRefused(api.call({ method: "POST", path: "/keys/query", body }, OwnKeys));
  if (published === undefined) return "the homeserver does not serve device keys";
  const listed = published.device_keys?.[userId]?.[deviceId];
  const device = isDevice(listed) ? listed : undefined;
  const ownKey = yield* machine.use(async (olm) => olm.identityKeys.ed25519.toBase64());
  // Replacing them would break that client, and others would refuse the change.
  if (device && device.keys[`ed25519:${deviceId}`] !== ownKey) return TAKEN;
  yield* machine.flush;

  const signed = Object.keys(device?.signatures[userId] ?? {}).length > 1;
  const { hasSelfSigning } = yield* machine.use((olm) => olm.crossSigningStatus());
  // An identity that another client has made is never replaced.
  if (!signed && (hasSelfSigning || published.master_keys?.[userId] === undefined)) {
    yield* Effect.catchAll(crossSign(api, machine), ({ message }) =>
      Effect.logWarning(`The bot's device could not be cross-signed: ${message}`),
    );
  }
  return undefined;
});
