import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { type AdapterError, type ChannelSetupError, type KeyValues, loadOptionalPeer } from "../../../sdk/index.js";
import type { MatrixConfig } from "../config.js";
import type { Cipher, Session } from "../session.js";

/** Returns a string with the reason if this device cannot encrypt. */
type OpenCipher = (
  session: Omit<Session, "cipher">,
  state: KeyValues,
) => Effect.Effect<Cipher | string, AdapterError, Scope.Scope>;

const loadPackage = loadOptionalPeer("@matrix-org/matrix-sdk-crypto-wasm@18", async () => {
  const sdk = await import("@matrix-org/matrix-sdk-crypto-wasm");
  await sdk.initAsync();
  return sdk;
});

const unavailable = (why: string): Effect.Effect<OpenCipher> => Effect.succeed(() => Effect.succeed(why));

export const loadEncryption = (mode: MatrixConfig["encryption"]): Effect.Effect<OpenCipher, ChannelSetupError> => {
  if (mode === "off") return unavailable("this account has encryption: off");
  return Effect.matchEffect(loadPackage, {
    onFailure: (error) => (mode === "required" ? Effect.fail(error) : unavailable(error.message)),
    onSuccess: (sdk) =>
      Effect.map(
        Effect.promise(() => import("./cipher.js")),
        ({ openCipher }): OpenCipher =>
          (session, state) =>
            openCipher(sdk, session, state),
      ),
  });
};
