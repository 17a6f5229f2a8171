import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint";
import * as HttpApiGroup from "@effect/platform/HttpApiGroup";
import * as Callbacks from "../../../../domain/admin/Callbacks.js";
import { ById, describe, inQuery } from "../Endpoint.js";

const { get, post } = HttpApiEndpoint;

export const CallbacksGroup = HttpApiGroup.make("callbacks", { topLevel: true })
  .add(
    get("listCallbacks", "/callbacks")
      .annotateContext(describe("root", "Each callback receiver, its backlog and its last error."))
      .addSuccess(Callbacks.CallbackReceivers),
  )
  .add(
    get("listCallbackDeliveries", "/callbacks/:id/deliveries")
      .annotateContext(describe("root", "What a receiver has not taken: failed callbacks first, then pending ones."))
      .setPath(ById)
      .setUrlParams(inQuery(Callbacks.ListCallbackDeliveries.omit("id")))
      .addSuccess(Callbacks.CallbackDeliveries),
  )
  .add(
    post("replayCallbacks", "/callbacks/:id/replay")
      .annotateContext(describe("root", "Post a receiver's failed and pending callbacks now, under the same ids."))
      .setPath(ById)
      .setPayload(Callbacks.ReplayCallbacks.omit("id"))
      .addSuccess(Callbacks.CallbacksChanged),
  )
  .add(
    post("discardCallbacks", "/callbacks/:id/discard")
      .annotateContext(describe("root", "Delete a receiver's failed callbacks."))
      .setPath(ById)
      .addSuccess(Callbacks.CallbacksChanged),
  );
