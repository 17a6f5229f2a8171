import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint";
import * as HttpApiGroup from "@effect/platform/HttpApiGroup";
import * as HttpApiSchema from "@effect/platform/HttpApiSchema";
import * as Schema from "effect/Schema";
import { Erase, Erased } from "../../../../domain/admin/Erase.js";
import * as Requests from "../../../../domain/admin/Requests.js";
import * as Results from "../../../../domain/admin/Results.js";
import { SecretsDiscarded, SecretsRotated } from "../../../../domain/admin/SecretResults.js";
import { GetSummary, Summary } from "../../../../domain/admin/Summary.js";
import { Choice, Text } from "../../../../domain/settings/Setting.js";
import { ById, describe, inQuery } from "../Endpoint.js";

const { optional } = Schema;
const { get, post } = HttpApiEndpoint;

const EventFilter = Schema.Struct({
  account: optional(Text),
  type: optional(Choice("intent", "inbox", "account", "audit")),
  after: optional(Text).annotations({ description: "An event's id to resume after. Last-Event-ID overrides it" }),
});

export const MonitoringGroup = HttpApiGroup.make("monitoring", { topLevel: true })
  .add(
    get("getStatus", "/status")
      .annotateContext(describe("read", "Each account's health and backlog, and whatever needs an operator."))
      .addSuccess(Results.Status),
  )
  .add(
    get("getSummary", "/summary")
      .annotateContext(describe("read", "Status as totals, with its problems grouped by kind, worst first."))
      .setUrlParams(inQuery(GetSummary))
      .addSuccess(Summary),
  )
  .add(
    get("getSeries", "/series")
      .annotateContext(describe("read", "Throughput and delay over the last window, in steps, oldest first."))
      .setUrlParams(inQuery(Requests.GetSeries))
      .addSuccess(Results.Series),
  )
  .add(
    get("trace", "/trace/:id")
      .annotateContext(describe("read", "The history of an intent, an inbound event or a platform's message id."))
      .setPath(ById)
      .setUrlParams(inQuery(Requests.Trace.omit("id")))
      .addSuccess(Results.Stories),
  )
  .add(
    get("streamEvents", "/events")
      .annotateContext(describe("read", "The event log, as server-sent events."))
      .setUrlParams(inQuery(EventFilter))
      .setHeaders(Schema.Struct({ "last-event-id": optional(Schema.String) }))
      .addSuccess(HttpApiSchema.Text({ contentType: "text/event-stream" })),
  );

export const MaintenanceGroup = HttpApiGroup.make("maintenance", { topLevel: true })
  .add(
    get("listQuarantined", "/quarantine")
      .annotateContext(describe("read", "Stored rows that could not be read, newest first."))
      .addSuccess(Results.QuarantineList),
  )
  .add(
    post("restoreQuarantined", "/quarantine/:id/restore")
      .annotateContext(describe("root", "Queue a row's work again, after a repair or an upgrade."))
      .setPath(ById)
      .addSuccess(Results.Resolved),
  )
  .add(
    post("discardQuarantined", "/quarantine/:id/discard")
      .annotateContext(describe("root", "Delete an unreadable row for good."))
      .setPath(ById)
      .addSuccess(Results.Resolved),
  )
  .add(
    post("prune", "/prune")
      .annotateContext(describe("root", "Delete finished records past their retention, and other work if asked."))
      .setPayload(Requests.Prune)
      .addSuccess(Results.Pruned),
  )
  .add(
    post("erase", "/erase")
      .annotateContext(describe("accounts", "Delete for good what is stored about one sender or one account."))
      .setPayload(Erase)
      .addSuccess(Erased),
  )
  .add(
    post("backup", "/backups")
      .annotateContext(describe("root", "Copy the SQLite store and its attachments to a new folder in data/backups."))
      .addSuccess(Results.BackupMade),
  )
  .add(
    post("rotateSecrets", "/secrets/rotate")
      .annotateContext(describe("root", "Encrypt every stored secret again, under a new key."))
      .addSuccess(SecretsRotated),
  )
  .add(
    post("discardSecrets", "/secrets/discard")
      .annotateContext(describe("root", "Delete the stored secrets whose key is missing."))
      .addSuccess(SecretsDiscarded),
  )
  .add(
    post("reload", "/reload")
      .annotateContext(describe("root", "Read the config file again. A broken file changes nothing."))
      .addSuccess(Results.Reloaded),
  )
  .add(
    post("doctor", "/doctor")
      .annotateContext(describe("root", "Check the store, the disk, and each account's credentials and scopes."))
      .addSuccess(Results.Diagnosis),
  );
