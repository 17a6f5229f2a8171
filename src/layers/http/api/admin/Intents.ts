import * as Effect from "effect/Effect";
import * as Requests from "../../../../domain/admin/Requests.js";
import * as Results from "../../../../domain/admin/Results.js";
import { IntentDetail } from "../../../../domain/admin/Views.js";
import { Admin } from "../../../../services/admin/Admin.js";
import { operation } from "../Operation.js";

export const listIntents = operation({
  name: "listIntents",
  summary: "A page of sends, newest first.",
  method: "GET",
  path: "/v1/intents",
  input: Requests.ListIntents,
  output: Results.IntentPage,
  run: (input) => Effect.flatMap(Admin, (admin) => admin.listIntents(input)),
});

export const showIntent = operation({
  name: "showIntent",
  summary: "One send in full.",
  method: "GET",
  path: "/v1/intents/:id/detail",
  input: Requests.ShowIntent,
  output: IntentDetail,
  run: (input) => Effect.flatMap(Admin, (admin) => admin.showIntent(input)),
});

export const retryIntent = operation({
  name: "retryIntent",
  summary: "Send a failed, cancelled or held intent after all. Parts that have a receipt are not sent again.",
  method: "POST",
  path: "/v1/intents/:id/retry",
  input: Requests.ById,
  output: IntentDetail,
  run: (input) => Effect.flatMap(Admin, (admin) => admin.retryIntent(input)),
});

export const cancelIntent = operation({
  name: "cancelIntent",
  summary: "Give up a send that is waiting, scheduled or held.",
  method: "POST",
  path: "/v1/intents/:id/cancel",
  input: Requests.ById,
  output: IntentDetail,
  run: (input) => Effect.flatMap(Admin, (admin) => admin.cancelIntent(input)),
});

export const resolveIntent = operation({
  name: "resolveIntent",
  summary: "Say of a held send that its part in doubt was sent, or have that part sent again.",
  method: "POST",
  path: "/v1/intents/:id/resolve",
  input: Requests.ResolveIntent,
  output: IntentDetail,
  run: (input) => Effect.flatMap(Admin, (admin) => admin.resolveIntent(input)),
});

export const retryIntents = operation({
  name: "retryIntents",
  summary: "Retry the sends that match, a page at a time.",
  method: "POST",
  path: "/v1/intents/retry",
  input: Requests.RetryIntents,
  output: Results.Bulk,
  run: (input) => Effect.flatMap(Admin, (admin) => admin.retryIntents(input)),
});

export const cancelIntents = operation({
  name: "cancelIntents",
  summary: "Cancel the sends that match, a page at a time.",
  method: "POST",
  path: "/v1/intents/cancel",
  input: Requests.CancelIntents,
  output: Results.Bulk,
  run: (input) => Effect.flatMap(Admin, (admin) => admin.cancelIntents(input)),
});

export const resolveIntents = operation({
  name: "resolveIntents",
  summary: "Resolve the held sends that match, a page at a time.",
  method: "POST",
  path: "/v1/intents/resolve",
  input: Requests.ResolveIntents,
  output: Results.Bulk,
  run: (input) => Effect.flatMap(Admin, (admin) => admin.resolveIntents(input)),
});
