// Most gateways are rarely administered, so Admin's code is loaded at the first call and costs a start nothing.

import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Record from "effect/Record";
import { ROOT } from "../../domain/access/Principal.js";
import { Admin, type AdminError, type AdminOperations, type AdminService } from "../../services/admin/Admin.js";
import type { AdminServices } from "../../services/admin/AdminContext.js";
import { asCaller } from "../../services/runtime/Caller.js";

type AnyMethod = (input: unknown) => Effect.Effect<unknown, AdminError>;

// biome-ignore format: a list of names
const METHODS: Record<keyof AdminOperations, true> = {
  getStatus: true, getSummary: true, getSeries: true, trace: true, runningAccounts: true, checkAccount: true,
  listIntents: true, showIntent: true, retryIntent: true, cancelIntent: true, resolveIntent: true,
  retryIntents: true, cancelIntents: true, resolveIntents: true, editMessage: true, deleteMessage: true,
  listInbox: true, retryInboxEvent: true, retryInboxEvents: true, cancelInboxEvent: true, cancelInboxEvents: true,
  verifyAccount: true, pauseAccount: true, resumeAccount: true, listPairings: true, approvePairing: true, revokePairing: true,
  listAccounts: true, getAccount: true, putAccount: true, removeAccount: true, rotateSecrets: true, discardSecrets: true,
  createKey: true, listKeys: true, changeKey: true, revokeKey: true,
  listCallbacks: true, listCallbackDeliveries: true, replayCallbacks: true, discardCallbacks: true,
  listQuarantined: true, restoreQuarantined: true, discardQuarantined: true,
  listConversations: true, showConversation: true, listQuestions: true, listHandoffs: true, releaseHandoff: true,
  prune: true, erase: true, backup: true, reload: true, doctor: true,
};

/** Makes an object with a function for each of Admin's methods. The caller gives the result its type. */
export const mapAdminMethods = (make: (name: keyof AdminOperations) => (input: unknown) => unknown): unknown =>
  Record.map(METHODS, (_, name) => make(name));

export const callAdmin = (admin: AdminOperations, name: keyof AdminOperations, input: unknown): ReturnType<AnyMethod> =>
  (admin[name] as AnyMethod)(input);

export const withForAccounts = (admin: AdminOperations): AdminService => ({
  ...admin,
  forAccounts: (accounts) => {
    const limited = { ...ROOT, accounts: [...accounts] };
    return mapAdminMethods((name) => (input) => asCaller(limited, callAdmin(admin, name, input))) as AdminOperations;
  },
});

export const AdminLive: Layer.Layer<Admin, never, AdminServices> = Layer.effect(
  Admin,
  Effect.gen(function* () {
    const context = yield* Effect.context<AdminServices>();
    const load = yield* Effect.promise(() =>
      Promise.all([import("./AdminServices.js"), import("../../services/admin/Operations.js")]),
    ).pipe(
      Effect.flatMap(([{ withAdminServices }, { makeAdmin }]) => Effect.map(withAdminServices(context), makeAdmin)),
      Effect.cached,
    );
    // The cache would also keep an interruption, and fail every later call with it.
    const loaded = Effect.uninterruptible(load);
    return withForAccounts(
      mapAdminMethods(
        (name) => (input) => Effect.flatMap(loaded, (admin) => callAdmin(admin, name, input)),
      ) as AdminOperations,
    );
  }),
);
