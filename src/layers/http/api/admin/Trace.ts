import * as Effect from "effect/Effect";
import * as Requests from "../../../../domain/admin/Requests.js";
import * as Results from "../../../../domain/admin/Results.js";
import { Admin } from "../../../../services/admin/Admin.js";
import { operation } from "../Operation.js";

export const trace = operation({
  name: "trace",
  summary: "The story of an intent, an inbound event or a platform's message id. One such id can have several.",
  method: "GET",
  path: "/v1/trace/:id",
  input: Requests.Trace,
  output: Results.Stories,
  run: (input) => Effect.flatMap(Admin, (admin) => admin.trace(input)),
});
