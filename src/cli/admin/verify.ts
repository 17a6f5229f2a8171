import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import type { Verification } from "../../domain/admin/Verification.js";
import { type Config, DEFAULT_HTTP } from "../../layers/config/Config.js";
import { packageVersion } from "../../layers/http/Pages.js";
import { localPlacement, Placement } from "../../services/ports/Placement.js";
import { startWhenBuilt } from "../../services/runtime/StartGate.js";
import { connect } from "../Client.js";
import { type CliError, CommandFailed, command, EXIT, type Run, report } from "../Common.js";
import { senderConfig } from "../Message.js";
import { formatChecks } from "./doctor.js";

/**
 * Runs this account alone, with no jobs. It uses the real store and agent, so that a message which someone writes to
 * the bot meanwhile is answered and not lost.
 */
const runAccount = Effect.fnUntraced(function* (
  config: Config,
  id: string,
): Effect.fn.Return<void, CliError, Scope.Scope> {
  const [{ openGateway }, { httpServer }, { logging }] = yield* Effect.promise(() =>
    Promise.all([
      import("../../layers/Gateway.js"),
      import("../../layers/http/Server.js"),
      import("../../layers/telemetry/Logging.js"),
    ]),
  );
  const onlyThis = Layer.succeed(Placement, {
    ...localPlacement,
    place: (name, run) => (name === id ? localPlacement.place(name, run) : Effect.void),
  });
  const gateway = Layer.provide(openGateway({ ...config, cluster: undefined }), onlyThis);
  yield* Layer.build(
    httpServer(config, config.http ?? DEFAULT_HTTP).pipe(
      Layer.provide(gateway),
      Layer.provide(logging("error")),
      startWhenBuilt,
    ),
  );
});

const format = (verification: Verification): string =>
  `${formatChecks(verification)}\n\nFor a bug report. It has no secrets, addresses or ids:\n\n${verification.report}`;

export const verify = (run: Run): CommandUnknownOpts =>
  command("verify", "test an account against its real platform, by sending test messages to a chat")
    .argument("<account>")
    .requiredOption("-t, --to <address>", "a chat that you can read and reply in")
    .option("--thread <id>", "a thread in that chat, to test threads with")
    .option("--file-url <url>", "a PNG picture that the platform can fetch, to test files by URL with")
    .option("--reply-within <duration>", "how long to wait for your reply: 1m unless given, and 0s to skip that")
    .action((id, { config: path, json, to, thread: threadId, fileUrl, replyWithin }) =>
      run(
        Effect.gen(function* () {
          const config = yield* senderConfig(path);
          const { online } = yield* Effect.scoped(connect(config));
          if (!online) yield* runAccount(config, id);
          if (!json) process.stderr.write(`Sending test messages to ${to}. The last one asks you to reply there.\n`);
          const result = yield* (yield* connect(config)).call("verifyAccount", {
            id,
            to,
            threadId,
            fileUrl,
            replyWithin,
          });
          const versions = `Waybill ${packageVersion()}, Node ${process.version}, ${process.platform}`;
          yield* report(json, { ...result, report: `${versions}\n${result.report}` }, format);
          if (!result.ok) return yield* new CommandFailed({ code: EXIT.failed, message: "" });
        }),
      ),
    );
