import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint";
import * as HttpApiGroup from "@effect/platform/HttpApiGroup";
import * as Schema from "effect/Schema";
import { Pairing } from "../../../../domain/access/Pairing.js";
import {
  AccountConfig,
  AccountDetail,
  AccountPage,
  CheckCredentials,
  ListAccounts,
} from "../../../../domain/admin/AccountRequests.js";
import * as Requests from "../../../../domain/admin/Requests.js";
import * as Results from "../../../../domain/admin/Results.js";
import { Verification, VerifyAccount } from "../../../../domain/admin/Verification.js";
import { Text } from "../../../../domain/settings/Setting.js";
import { ById, describe, inQuery, Segment } from "../Endpoint.js";

const { get, post, put, del } = HttpApiEndpoint;

export const AccountsGroup = HttpApiGroup.make("accounts", { topLevel: true })
  .add(
    get("listAccounts", "/accounts")
      .annotateContext(describe("read", "A page of accounts with their health, those with problems first."))
      .setUrlParams(inQuery(ListAccounts))
      .addSuccess(AccountPage),
  )
  .add(
    get("getAccount", "/accounts/:id")
      .annotateContext(describe("read", "One account's health and, if it was added at run time, its config."))
      .setPath(ById)
      .addSuccess(AccountDetail),
  )
  .add(
    put("putAccount", "/accounts/:id")
      .annotateContext(describe("accounts", "Add or replace an account. Its credentials are checked first."))
      .setPath(ById)
      .setUrlParams(inQuery(CheckCredentials))
      .setPayload(AccountConfig)
      .addSuccess(AccountDetail),
  )
  .add(
    del("removeAccount", "/accounts/:id")
      .annotateContext(describe("accounts", "Stop an account, and delete its config and its login. Its records stay."))
      .setPath(ById)
      .addSuccess(Results.Resolved),
  )
  .add(
    post("createSlackInstallLink", "/slack/:app/links")
      .annotateContext(describe("accounts", "A link by which one Slack workspace installs an app, as this account."))
      .setPath(Schema.Struct({ app: Segment }))
      .setPayload(Schema.Struct({ account: Text }))
      .addSuccess(Schema.Struct({ url: Schema.String, expiresAt: Schema.Number })),
  )
  .add(
    post("verifyAccount", "/accounts/:id/verify")
      .annotateContext(describe("root", "Send test messages to a chat and wait for a reply, to prove the account."))
      .setPath(ById)
      .setPayload(VerifyAccount.omit("id"))
      .addSuccess(Verification),
  )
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
