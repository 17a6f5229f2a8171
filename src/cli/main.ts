import * as NodeRuntime from "@effect/platform-node/NodeRuntime";
import * as Cause from "effect/Cause";
import * as Exit from "effect/Exit";
import { runCli } from "./index.js";

let outputLost = false;
process.stderr.on("error", () => {});
process.stdout.on("error", ({ code }: NodeJS.ErrnoException) => {
  // A reader that has seen enough, such as `head`, closes its end.
  if (code === "EPIPE") return;
  outputLost = true;
  process.stderr.write(`The command was carried out, but its output could not be written (${code})\n`);
});

NodeRuntime.runMain(runCli(process.argv), {
  disablePrettyLogger: true,
  teardown: (exit) => {
    // A signal is how a gateway is meant to stop. For any other command it means unfinished work.
    const stopped = process.argv[2] === "start" ? 0 : 130;
    const code = Exit.isSuccess(exit) ? Number(exit.value) : Cause.isInterruptedOnly(exit.cause) ? stopped : 1;
    // A failed write is reported a tick after it ends.
    setImmediate(() => process.exit(code || Number(outputLost)));
  },
});
