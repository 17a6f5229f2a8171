// The HTTP API's definition. The server, the OpenAPI document and the typed client are all derived from it.

import * as HttpApi from "@effect/platform/HttpApi";
import * as OpenApi from "@effect/platform/OpenApi";
import * as Schema from "effect/Schema";
import { Authentication } from "./Endpoint.js";
import { AccountsGroup } from "./groups/Accounts.js";
import { CallbacksGroup } from "./groups/Callbacks.js";
import { ConversationsGroup } from "./groups/Conversations.js";
import { KeysGroup } from "./groups/Keys.js";
import { MessagesGroup } from "./groups/Messages.js";
import { MaintenanceGroup, MonitoringGroup } from "./groups/Operator.js";
import { InboxGroup, IntentsGroup } from "./groups/Records.js";

/**
 * Corrects two things in the derived document. Every `unknown` has the same `$id`, which validators refuse. Every
 * operation has an empty `security`, which would override the API's own and mean that it needs no token.
 */
const corrected = (document: object): object =>
  JSON.parse(
    JSON.stringify(document, (key, value) =>
      key === "$id" || (key === "security" && value.length === 0) ? undefined : value,
    ),
  );

/** Decoding errors go out as `ApiError`s, so the default error type is removed. */
const empty = Object.assign(HttpApi.make("waybill"), {
  errorSchema: Schema.Never,
}) as unknown as HttpApi.HttpApi<"waybill">;

export const WaybillApi = empty
  .add(MessagesGroup)
  .add(IntentsGroup)
  .add(InboxGroup)
  .add(ConversationsGroup)
  .add(AccountsGroup)
  .add(KeysGroup)
  .add(CallbacksGroup)
  .add(MonitoringGroup)
  .add(MaintenanceGroup)
  .prefix("/v1")
  .middleware(Authentication)
  .annotateContext(OpenApi.annotations({ title: "Waybill", transform: corrected }));
