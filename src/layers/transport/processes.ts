import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { type DeliveryError, notSent } from "../../domain/message/Failure.js";
import { ConnectionClosed } from "../../services/ports/transport/Connection.js";
import { Processes, type ProcessesService, ProgramMissing } from "../../services/ports/transport/Processes.js";
import { lineSender, readLines } from "./connection.js";
import { codeOf } from "./failures.js";
import { makeInbound } from "./inbound.js";

const STDERR_TAIL = 4096;
const KILL_AFTER_MS = 3000;

export const programMissing = (program: string): ProgramMissing =>
  new ProgramMissing({ message: `The program ${program} was not found. Install it, or give its full path.` });

const cannotStart = (program: string, error: unknown): ProgramMissing | DeliveryError =>
  codeOf(error) === "ENOENT"
    ? programMissing(program)
    : notSent("transient", `Could not start ${program} (${codeOf(error)})`);

/** Waits for the exit, so that a successor never meets this one's locks. */
const stop = async (child: ChildProcessWithoutNullStreams): Promise<void> => {
  if (child.exitCode === null && child.signalCode === null) {
    const force = setTimeout(() => child.kill("SIGKILL"), KILL_AFTER_MS);
    await new Promise((exited) => child.once("exit", exited).kill());
    clearTimeout(force);
  }
  for (const pipe of child.stdio) pipe?.destroy();
};

const spawn: ProcessesService["spawn"] = Effect.fnUntraced(function* ({ program, args, env, inheritEnv = true, cwd }) {
  const inbound = yield* makeInbound<ConnectionClosed>();
  let stderr = "";
  const start = async (): Promise<ChildProcessWithoutNullStreams> => {
    const processes = await import("node:child_process");
    const started = processes.spawn(program, args, { cwd, env: { ...(inheritEnv && process.env), ...env } });
    await once(started, "spawn");
    readLines(program, started.stdout, inbound);
    started.stderr.setEncoding("utf8").on("data", (text: string) => {
      stderr = (stderr + text).slice(-STDERR_TAIL);
    });
    // A broken pipe is reported to the write that met it.
    started.stdin.on("error", () => {});
    return started.on("close", (code, signal) =>
      inbound.end(new ConnectionClosed({ code: code ?? undefined, message: `${program} exited (${signal ?? code})` })),
    );
  };
  const child = yield* Effect.acquireRelease(
    Effect.tryPromise({ try: start, catch: (error) => cannotStart(program, error) }),
    (started) => Effect.promise(() => stop(started)),
  );
  return {
    receive: inbound.take,
    send: lineSender(program, child.stdin, "\n"),
    close: () => Effect.promise(() => stop(child)),
    stderr: Effect.sync(() => stderr),
  };
});

export const ProcessesLive: Layer.Layer<Processes> = Layer.succeed(Processes, { spawn });
