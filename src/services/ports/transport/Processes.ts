import * as Context from "effect/Context";
import * as Data from "effect/Data";
import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { DeliveryError } from "../../../domain/message/Failure.js";
import type { Connection } from "./Connection.js";

export interface SpawnRequest {
  /** A path, or a name on PATH. No shell reads it or its arguments. */
  readonly program: string;
  readonly args: ReadonlyArray<string>;
  /** Added to the gateway's own environment, unless `inheritEnv` is false. */
  readonly env?: Readonly<Record<string, string>>;
  readonly inheritEnv?: boolean;
  readonly cwd?: string;
}

/** Lines to a program's stdin and from its stdout. When its scope closes it gets SIGTERM, and then SIGKILL. */
export interface Child extends Connection {
  /** The end of what it has written to stderr, which may hold anything. */
  readonly stderr: Effect.Effect<string>;
}

export class ProgramMissing extends Data.TaggedError("ProgramMissing")<{ readonly message: string }> {}

export interface ProcessesService {
  readonly spawn: (request: SpawnRequest) => Effect.Effect<Child, ProgramMissing | DeliveryError, Scope.Scope>;
}

export class Processes extends Context.Tag("waybill/Processes")<Processes, ProcessesService>() {}
