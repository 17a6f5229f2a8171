import * as Effect from "effect/Effect";
import * as Requests from "../../../../domain/admin/Requests.js";
import { IntentView } from "../../../../domain/intent/IntentView.js";
import { Admin } from "../../../../services/admin/Admin.js";
import { operation } from "../Operation.js";

export const editMessage = operation({
  name: "editMessage",
  summary: "Make a sent message say something else. Parts are added or deleted to fit.",
  method: "PATCH",
  path: "/v1/messages/:id",
  query: ["wait"],
  input: Requests.EditMessage,
  output: IntentView,
  status: ({ wait }) => (wait ? 200 : 202),
  run: (input) => Effect.flatMap(Admin, (admin) => admin.editMessage(input)),
});

export const deleteMessage = operation({
  name: "deleteMessage",
  summary: "Delete every part of a sent message from its platform.",
  method: "DELETE",
  path: "/v1/messages/:id",
  input: Requests.DeleteMessage,
  output: IntentView,
  status: ({ wait }) => (wait ? 200 : 202),
  run: (input) => Effect.flatMap(Admin, (admin) => admin.deleteMessage(input)),
});
