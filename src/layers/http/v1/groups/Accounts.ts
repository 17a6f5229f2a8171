import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint";
import * as HttpApiGroup from "@effect/platform/HttpApiGroup";
import * as Schema from "effect/Schema";
import { Pairing } from "../../../../domain/access/Pairing.js";
import * as Requests from "../../../../domain/admin/Requests.js";
import * as Results from "../../../../domain/admin/Results.js";
import { ById, describe, inQuery, Segment } from "../Endpoint.js";

const { get, post, del } = HttpApiEndpoint;

export const AccountsGroup = HttpApiGroup.make("accounts", { topLevel: true })
  .add(
    post("pauseAccount", "/accounts/:id/pause")
      .annotateContext(describe("operate", "Disconnect an account until it is resumed. It still accepts sends."))
      .setPath(ById)
      .addSuccess(Results.Pause),
  )
  .add(
    post("resumeAccount", "/accounts/:id/resume")
      .annotateContext(describe("operate", "Let a paused account work again."))
      .setPath(ById)
      .addSuccess(Results.Pause),
  )
  .add(
    get("listPairings", "/pairings")
      .annotateContext(describe("read", "Open pairing requests, and then the senders who are paired."))
      .setUrlParams(inQuery(Requests.ListPairings))
      .addSuccess(Results.PairingList),
  )
  .add(
    post("approvePairing", "/pairings/:code/approve")
      .annotateContext(describe("operate", "Let the sender who was given this code speak to the account."))
      .setPath(Schema.Struct({ code: Segment }))
      .addSuccess(Pairing),
  )
  .add(
    del("revokePairing", "/pairings/:who")
      .annotateContext(describe("operate", "End pairings and requests, by sender or by code."))
      .setPath(Schema.Struct({ who: Segment }))
      .setUrlParams(inQuery(Requests.RevokePairing.omit("who")))
      .addSuccess(Results.PairingList),
  );
