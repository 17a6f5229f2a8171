import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import type { AccountStatus } from "../../../domain/AccountStatus.js";
import { Accounts } from "../../../services/account/Accounts.js";
import type { StoreError } from "../../../services/ports/store/StoreError.js";
import { ConfigService } from "../../config/ConfigService.js";
import type { ApiServices } from "./Operation.js";

/** The accounts of the gateway that runs on this store, here or on another machine. Nothing, if none does. */
export const runningAccounts: Effect.Effect<ReadonlyArray<AccountStatus> | undefined, StoreError, ApiServices> =
  Effect.gen(function* () {
    const configService = Option.getOrUndefined(yield* Effect.serviceOption(ConfigService));
    if (configService?.running ?? true) return (yield* Accounts).statuses();
    if (configService?.config().database === undefined) return undefined;
    return yield* (yield* Effect.promise(() => import("../../storage/postgres/Presence.js"))).accountsElsewhere;
  });
