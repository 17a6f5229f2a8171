import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint";
import * as HttpApiGroup from "@effect/platform/HttpApiGroup";
import { ApiKey, ApiKeyChanges, ApiKeyList, CreatedApiKey, NewApiKey } from "../../../../domain/access/ApiKey.js";
import { Principal } from "../../../../domain/access/Principal.js";
import { ById, describe } from "../Endpoint.js";

const { get, post, patch, del } = HttpApiEndpoint;

export const KeysGroup = HttpApiGroup.make("keys", { topLevel: true })
  .add(
    get("getPrincipal", "/me")
      .annotateContext(describe("any", "Who the caller is, with its scopes and accounts."))
      .addSuccess(Principal),
  )
  .add(
    post("createKey", "/keys")
      .annotateContext(describe("root", "Make an API key. Only this answer holds its secret."))
      .setPayload(NewApiKey)
      .addSuccess(CreatedApiKey),
  )
  .add(
    get("listKeys", "/keys")
      .annotateContext(describe("root", "Every API key, oldest first, with its last use."))
      .addSuccess(ApiKeyList),
  )
  .add(
    patch("changeKey", "/keys/:id")
      .annotateContext(describe("root", "Change what a key may do. Its secret stays the same."))
      .setPath(ById)
      .setPayload(ApiKeyChanges.omit("id"))
      .addSuccess(ApiKey),
  )
  .add(
    del("revokeKey", "/keys/:id")
      .annotateContext(describe("root", "Revoke a key at once, on every node."))
      .setPath(ById)
      .addSuccess(ApiKey),
  );
