// waybill/client: a typed client for a gateway's HTTP API. It loads nothing of the gateway, and runs in browsers too.
import * as FetchHttpClient from "@effect/platform/FetchHttpClient";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Record from "effect/Record";
import { type ClientOptions, makeClient, type PromiseClient } from "./layers/http/v1/Client.js";

export { ApiError } from "./layers/http/ApiError.js";
export { WaybillApi } from "./layers/http/v1/Api.js";
export {
  type Client,
  type ClientError,
  type ClientOptions,
  makeClient,
  type PromiseClient,
} from "./layers/http/v1/Client.js";
export type { Input, OperationName, Output } from "./layers/http/v1/Operations.js";

export interface PromiseClientOptions extends ClientOptions {
  /** In place of the global `fetch`. */
  readonly fetch?: typeof fetch;
}

/** `makeClient` for programs that do not use Effect. A rejection is a `ClientError`. */
export const createClient = ({ fetch, ...options }: PromiseClientOptions): PromiseClient => {
  const transport = Layer.provide(
    FetchHttpClient.layer,
    fetch ? Layer.succeed(FetchHttpClient.Fetch, fetch) : Layer.empty,
  );
  const methods: Record<string, (input: never) => Effect.Effect<unknown, unknown>> = Effect.runSync(
    Effect.provide(makeClient(options), transport),
  );
  return Record.map(methods, (method) => async (input: never) => {
    const exit = await Effect.runPromiseExit(method(input));
    return Exit.getOrElse(exit, (cause) => {
      throw Cause.squash(cause);
    });
  }) as PromiseClient;
};
