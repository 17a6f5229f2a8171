import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import { counted } from "../../domain/admin/Finding.js";
import { command, invalid, type Run, report } from "../Common.js";
import { checkOwner } from "../Owner.js";
import { openStore, storeConfig } from "./Shared.js";

const DISCARD_WARNING =
  "This permanently deletes every stored secret whose key is missing. Those accounts then need their credentials, or a new login. To confirm, add --yes";

export const secrets = (run: Run): CommandUnknownOpts =>
  new Command("secrets")
    .description("manage the key that encrypts stored credentials")
    .addCommand(
      command("rotate", "encrypt every stored secret again, under a new key").action(({ config, json }) =>
        run(
          Effect.gen(function* () {
            const client = yield* openStore(config);
            // It may write the key file.
            if (!client.online) yield* checkOwner(yield* storeConfig(config), false);
            yield* report(
              json,
              yield* client.call("rotateSecrets", {}),
              ({ keyId, source, encrypted }) =>
                `Encrypted ${counted(encrypted, "secret")} again. All are under the key ${keyId}, the first in ${source}.\nOlder backups still need the keys after it.`,
            );
          }),
        ),
      ),
    )
    .addCommand(
      command("discard", "delete the stored secrets whose key is lost")
        .option("--yes", "really delete them", false)
        .action(({ config, json, yes }) =>
          run(
            Effect.gen(function* () {
              if (!yes) return yield* invalid(DISCARD_WARNING);
              const result = yield* (yield* openStore(config)).call("discardSecrets", {});
              yield* report(json, result, ({ discarded }) =>
                discarded === 0 ? "No key is missing." : `Deleted ${counted(discarded, "secret")}. See: waybill status`,
              );
            }),
          ),
        ),
    );
