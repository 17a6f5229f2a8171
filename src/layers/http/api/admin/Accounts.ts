import * as Effect from "effect/Effect";
import { Pairing } from "../../../../domain/access/Pairing.js";
import * as Requests from "../../../../domain/admin/Requests.js";
import * as Results from "../../../../domain/admin/Results.js";
import { Admin } from "../../../../services/admin/Admin.js";
import { operation } from "../Operation.js";

export const pauseAccount = operation({
  name: "pauseAccount",
  summary: "Disconnect an account until it is resumed, across restarts too. It still accepts sends.",
  method: "POST",
  path: "/v1/accounts/:id/pause",
  input: Requests.ById,
  output: Results.Pause,
  run: (input) => Effect.flatMap(Admin, (admin) => admin.pauseAccount(input)),
});

export const resumeAccount = operation({
  name: "resumeAccount",
  summary: "Let a paused account work again.",
  method: "POST",
  path: "/v1/accounts/:id/resume",
  input: Requests.ById,
  output: Results.Pause,
  run: (input) => Effect.flatMap(Admin, (admin) => admin.resumeAccount(input)),
});

export const listPairings = operation({
  name: "listPairings",
  summary: "Open pairing requests, and then the senders who are paired.",
  method: "GET",
  path: "/v1/pairings",
  input: Requests.ListPairings,
  output: Results.PairingList,
  run: (input) => Effect.flatMap(Admin, (admin) => admin.listPairings(input)),
});

export const approvePairing = operation({
  name: "approvePairing",
  summary: "Let the sender who was given this code speak to the account.",
  method: "POST",
  path: "/v1/pairings/:code/approve",
  input: Requests.ApprovePairing,
  output: Pairing,
  run: (input) => Effect.flatMap(Admin, (admin) => admin.approvePairing(input)),
});

export const revokePairing = operation({
  name: "revokePairing",
  summary: "End the pairings and requests of a sender, or with a code, on one account or on all.",
  method: "DELETE",
  path: "/v1/pairings/:who",
  input: Requests.RevokePairing,
  output: Results.PairingList,
  run: (input) => Effect.flatMap(Admin, (admin) => admin.revokePairing(input)),
});
