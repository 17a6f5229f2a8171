import * as Effect from "effect/Effect";
import * as Requests from "../../../../domain/admin/Requests.js";
import * as Results from "../../../../domain/admin/Results.js";
import { Admin } from "../../../../services/admin/Admin.js";
import { operation } from "../Operation.js";

export const prune = operation({
  name: "prune",
  summary: "Delete finished records past their retention or olderThan, and failed or held work if asked.",
  method: "POST",
  path: "/v1/prune",
  input: Requests.Prune,
  output: Results.Pruned,
  run: (input) => Effect.flatMap(Admin, (admin) => admin.prune(input)),
});

export const backup = operation({
  name: "backup",
  summary: "Copy the running SQLite store and its attachments to a new folder under backups in the data folder.",
  method: "POST",
  path: "/v1/backups",
  input: Requests.NoInput,
  output: Results.BackupMade,
  run: () => Effect.flatMap(Admin, (admin) => admin.backup()),
});

export const reload = operation({
  name: "reload",
  summary: "Read the config file again. Only changed and parked accounts restart; a broken file changes nothing.",
  method: "POST",
  path: "/v1/reload",
  input: Requests.NoInput,
  output: Results.Reloaded,
  run: () => Effect.flatMap(Admin, (admin) => admin.reload()),
});
