import * as Effect from "effect/Effect";
import * as Requests from "../../../../domain/admin/Requests.js";
import * as Results from "../../../../domain/admin/Results.js";
import { Admin } from "../../../../services/admin/Admin.js";
import { operation } from "../Operation.js";

export const getStatus = operation({
  name: "getStatus",
  summary: "Each account's health and backlog, and whatever needs an operator.",
  method: "GET",
  path: "/v1/status",
  input: Requests.NoInput,
  output: Results.Status,
  run: () => Effect.flatMap(Admin, (admin) => admin.getStatus()),
});

export const getSeries = operation({
  name: "getSeries",
  summary: "Throughput and delay over the last window, in steps, oldest first. The last step is still filling.",
  method: "GET",
  path: "/v1/series",
  input: Requests.GetSeries,
  output: Results.Series,
  run: (input) => Effect.flatMap(Admin, (admin) => admin.getSeries(input)),
});
