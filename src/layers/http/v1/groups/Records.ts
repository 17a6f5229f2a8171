import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint";
import * as HttpApiGroup from "@effect/platform/HttpApiGroup";
import * as Requests from "../../../../domain/admin/Requests.js";
import * as Results from "../../../../domain/admin/Results.js";
import { EventView, IntentDetail } from "../../../../domain/admin/Views.js";
import { IntentView } from "../../../../domain/intent/IntentView.js";
import { ById, describe, inQuery } from "../Endpoint.js";
import { Wait } from "../MessageSchemas.js";

const { get, post } = HttpApiEndpoint;

export const IntentsGroup = HttpApiGroup.make("intents", { topLevel: true })
  .add(
    get("getIntent", "/intents/:id")
      .annotateContext(describe("read", "The status of one send."))
      .setPath(ById)
      .setUrlParams(inQuery(Wait))
      .addSuccess(IntentView),
  )
  .add(
    get("listIntents", "/intents")
      .annotateContext(describe("read", "A page of sends, newest first."))
      .setUrlParams(inQuery(Requests.ListIntents))
      .addSuccess(Results.IntentPage),
  )
  .add(
    get("showIntent", "/intents/:id/detail")
      .annotateContext(describe("read", "One send in full."))
      .setPath(ById)
      .setUrlParams(inQuery(Requests.ShowIntent.omit("id")))
      .addSuccess(IntentDetail),
  )
  .add(
    post("retryIntent", "/intents/:id/retry")
      .annotateContext(describe("operate", "Retry a failed, cancelled or held send. Parts with a receipt are skipped."))
      .setPath(ById)
      .addSuccess(IntentDetail),
  )
  .add(
    post("cancelIntent", "/intents/:id/cancel")
      .annotateContext(describe("operate", "Cancel a send that is waiting, scheduled or held."))
      .setPath(ById)
      .addSuccess(IntentDetail),
  )
  .add(
    post("resolveIntent", "/intents/:id/resolve")
      .annotateContext(describe("operate", "Mark a held send's unconfirmed part as sent, or send that part again."))
      .setPath(ById)
      .setPayload(Requests.ResolveIntent.omit("id"))
      .addSuccess(IntentDetail),
  )
  .add(
    post("retryIntents", "/intents/retry")
      .annotateContext(describe("operate", "Retry the sends that match, a page at a time."))
      .setPayload(Requests.RetryIntents)
      .addSuccess(Results.Bulk),
  )
  .add(
    post("cancelIntents", "/intents/cancel")
      .annotateContext(describe("operate", "Cancel the sends that match, a page at a time."))
      .setPayload(Requests.CancelIntents)
      .addSuccess(Results.Bulk),
  )
  .add(
    post("resolveIntents", "/intents/resolve")
      .annotateContext(describe("operate", "Resolve the held sends that match, a page at a time."))
      .setPayload(Requests.ResolveIntents)
      .addSuccess(Results.Bulk),
  );

export const InboxGroup = HttpApiGroup.make("inbox", { topLevel: true })
  .add(
    get("listInbox", "/inbox")
      .annotateContext(describe("read", "A page of inbound events, newest first."))
      .setUrlParams(inQuery(Requests.ListInbox))
      .addSuccess(Results.EventPage),
  )
  .add(
    post("retryInboxEvent", "/inbox/:id/retry")
      .annotateContext(describe("operate", "Run the turn of a failed, dead or held event again."))
      .setPath(ById)
      .addSuccess(EventView),
  )
  .add(
    post("retryInboxEvents", "/inbox/retry")
      .annotateContext(describe("operate", "Retry the inbound events that match, a page at a time."))
      .setPayload(Requests.RetryInboxEvents)
      .addSuccess(Results.Bulk),
  )
  .add(
    post("cancelInboxEvent", "/inbox/:id/cancel")
      .annotateContext(describe("operate", "Withdraw an event that has not been answered, and stop its turn."))
      .setPath(ById)
      .addSuccess(EventView),
  )
  .add(
    post("cancelInboxEvents", "/inbox/cancel")
      .annotateContext(describe("operate", "Cancel the inbound events that match, a page at a time."))
      .setPayload(Requests.CancelInboxEvents)
      .addSuccess(Results.Bulk),
  );
