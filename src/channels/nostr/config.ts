import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import { Setting } from "../../sdk/index.js";
import { readSecretKey } from "./keys.js";

const Relays = Setting.List(Setting.UrlOf("wss", "ws"));

export const NostrConfig = Schema.Struct({
  privateKey: Setting.Secret.pipe(
    Schema.filter((key) => readSecretKey(Redacted.value(key)) !== undefined, {
      message: () => "expected a private key: nsec1… or 64 hex digits",
    }),
  ),
  relays: Relays.pipe(Schema.filter((urls) => urls.length > 0, { message: () => "expected at least one relay" })),
  lookupRelays: Setting.withDefault(Relays, []),
  fileServers: Setting.withDefault(Setting.List(Setting.Url), []),
  nip04: Setting.withDefault(Setting.Flag, false),
});
export type NostrConfig = typeof NostrConfig.Type;
