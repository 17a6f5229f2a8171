import { type CommandUnknownOpts, Option } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import { FollowUpReason } from "../domain/message/Message.js";
import { readText } from "../layers/config/File.js";
import { parseConfigText } from "../layers/config/Yaml.js";
import type { TargetResult } from "../layers/http/v1/groups/Messages.js";
import type { Input } from "../layers/http/v1/Operations.js";
import { cell } from "./admin/Format.js";
import { connect } from "./Client.js";
import { CommandFailed, command, EXIT, invalid, type Run, report, table } from "./Common.js";
import {
  AT_HELP,
  accountIn,
  collect,
  contentOf,
  describeIntent,
  isWaiting,
  messageCommand,
  senderConfig,
  storedForLater,
  warnIfInterrupted,
} from "./Message.js";
import { reportSend } from "./send.js";

type Targets = Input<"sendBroadcast">["targets"];

/** It is read as a config is, so that ids keep every digit. The operation checks each entry. */
const readTargets = (path: string): Effect.Effect<Targets, CommandFailed> =>
  readText(path).pipe(
    Effect.flatMap((text) => parseConfigText(text, {})),
    Effect.mapError(({ message }) => invalid(`${path}: ${message}`)),
    Effect.filterOrFail(Array.isArray, () => invalid(`${path} must hold a list of { account, to, threadId }`)),
  );

const rowOf = ({ account, to, threadId, intent, refusal }: TargetResult): Array<string> => [
  cell(account),
  cell(threadId === undefined ? to : `${to} (${threadId})`),
  intent ? describeIntent(intent) : cell(`refused: ${refusal?.message}`),
];

const broadcast = (run: Run): CommandUnknownOpts =>
  messageCommand("broadcast", "send one message to many targets, with a result for each")
    .option("-a, --account <name>", "the account of every --to, unless there is only one")
    .option("-t, --to <address>", "an address; repeat it for more", collect, [])
    .option("--targets <file>", "a list of { account, to, threadId }, in YAML or JSON")
    .option("--reason <label>", "a label that each intent carries")
    .option("--at <time>", AT_HELP)
    .action((words, options) =>
      run(
        Effect.gen(function* () {
          const { reason, at: sendAt, wait } = options;
          const config = yield* senderConfig(options.config);
          const named = yield* Effect.forEach(options.to, (to) =>
            Effect.map(accountIn(config, options.account), (account) => ({ account, to })),
          );
          const targets = [...named, ...(options.targets === undefined ? [] : yield* readTargets(options.targets))];
          if (targets.length === 0) return yield* invalid("There are no targets: give --to or --targets");
          const content = yield* contentOf(words, options);
          const client = yield* connect(config);
          const request = { ...content, targets, reason, sendAt, wait: wait && client.online };
          const answer = yield* warnIfInterrupted(client.call("sendBroadcast", request));
          yield* report(options.json, answer, ({ results }) => table(results.map(rowOf)));
          const missed = answer.results.filter(
            ({ intent }) => intent === undefined || (wait && !isWaiting(intent) && intent.outcome !== "sent"),
          );
          if (missed.length > 0) {
            const message = `${missed.length} of ${answer.results.length} targets did not get it.`;
            return yield* new CommandFailed({ code: EXIT.failed, message });
          }
          if (!client.online && answer.results.some(({ intent }) => intent && isWaiting(intent))) {
            return yield* storedForLater(wait);
          }
        }),
      ),
    );

const followUp = (run: Run): CommandUnknownOpts =>
  messageCommand("followup", "send a message in a session's conversation, or give its agent a prompt")
    .requiredOption("-s, --session <key>", "the sessionKey of an agent's turn")
    .addOption(new Option("--reason <reason>", "what it comes from (default: hook)").choices(FollowUpReason.literals))
    .option("--prompt", "give the text to the session's agent, and send what it answers")
    .option("--agent <name>", "another agent to give the prompt to")
    .action((words, options) =>
      run(
        Effect.gen(function* () {
          const { session: sessionKey, reason, prompt, agent, wait } = options;
          const config = yield* senderConfig(options.config);
          const { text, ...content } = yield* contentOf(words, options);
          const client = yield* connect(config);
          const said = prompt ? { prompt: text, wait: wait && client.online } : { text };
          const { intent, event } = yield* warnIfInterrupted(
            client.call("sendFollowUp", { ...content, ...said, sessionKey, reason, agent }),
          );
          if (intent) return yield* reportSend(client, intent, options);
          yield* report(options.json, event, () =>
            [event?.id, event?.status, cell(event?.reason)].filter(Boolean).join(" "),
          );
          if (!client.online && event?.status === "pending") return yield* storedForLater(wait);
          if (wait && event?.status !== "done") {
            return yield* new CommandFailed({ code: EXIT.failed, message: "The turn did not finish." });
          }
        }),
      ),
    );

const mcp = (run: Run): CommandUnknownOpts =>
  command("mcp", "serve a message tool to an agent, over MCP on standard input and output").action(({ config }) =>
    run(
      Effect.flatMap(
        Effect.promise(() => import("./mcp.js")),
        ({ serveMcp }) => serveMcp(config),
      ),
    ),
  );

export const SENDER_COMMANDS: ReadonlyArray<(run: Run) => CommandUnknownOpts> = [broadcast, followUp, mcp];
