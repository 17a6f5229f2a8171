import * as Effect from "effect/Effect";
import * as Requests from "../../../../domain/admin/Requests.js";
import * as Results from "../../../../domain/admin/Results.js";
import { Admin } from "../../../../services/admin/Admin.js";
import { operation } from "../Operation.js";

export const doctor = operation({
  name: "doctor",
  summary: "Check the store, the disk, and each account's credentials and scopes.",
  method: "POST",
  path: "/v1/doctor",
  input: Requests.NoInput,
  output: Results.Diagnosis,
  run: () => Effect.flatMap(Admin, (admin) => admin.doctor()),
});
