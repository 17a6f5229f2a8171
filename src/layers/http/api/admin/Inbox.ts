import * as Effect from "effect/Effect";
import * as Requests from "../../../../domain/admin/Requests.js";
import * as Results from "../../../../domain/admin/Results.js";
import { EventView } from "../../../../domain/admin/Views.js";
import { Admin } from "../../../../services/admin/Admin.js";
import { operation } from "../Operation.js";

export const listInbox = operation({
  name: "listInbox",
  summary: "A page of inbound events, newest first.",
  method: "GET",
  path: "/v1/inbox",
  input: Requests.ListInbox,
  output: Results.EventPage,
  run: (input) => Effect.flatMap(Admin, (admin) => admin.listInbox(input)),
});

export const retryInboxEvent = operation({
  name: "retryInboxEvent",
  summary: "Run the turn of a failed, dead or held event again.",
  method: "POST",
  path: "/v1/inbox/:id/retry",
  input: Requests.ById,
  output: EventView,
  run: (input) => Effect.flatMap(Admin, (admin) => admin.retryInboxEvent(input)),
});

export const retryInboxEvents = operation({
  name: "retryInboxEvents",
  summary: "Retry the inbound events that match, a page at a time.",
  method: "POST",
  path: "/v1/inbox/retry",
  input: Requests.RetryInboxEvents,
  output: Results.Bulk,
  run: (input) => Effect.flatMap(Admin, (admin) => admin.retryInboxEvents(input)),
});
