import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { ApiError } from "../ApiError.js";
import { decodeFields } from "../Fields.js";
import { type ApiServices, runOperation } from "./Handlers.js";
import { OPERATIONS, type RequestName } from "./Operations.js";

/** Runs an operation for a program in the gateway's own process, with its input as the typed client takes it. */
export const callInProcess = (name: string, input: unknown = {}): Effect.Effect<unknown, ApiError, ApiServices> =>
  Object.hasOwn(OPERATIONS, name) && name !== "streamEvents"
    ? Effect.flatMap(decodeFields(Schema.typeSchema(OPERATIONS[name as RequestName].input), input), (fields) =>
        runOperation(name as RequestName, fields as never),
      )
    : new ApiError({ error: "not_found", message: `There is no operation "${name}"` });
