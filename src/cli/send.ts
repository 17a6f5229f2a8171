import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import type { IntentView } from "../domain/intent/IntentView.js";
import type { SendMessageInput } from "../layers/http/v1/MessageSchemas.js";
import { type CliClient, connect } from "./Client.js";
import { type CliError, CommandFailed, EXIT, type Run, report } from "./Common.js";
import { parseJson } from "./ContentOptions.js";
import {
  AT_HELP,
  accountIn,
  contentOf,
  describeIntent,
  ifInterrupted,
  isWaiting,
  messageCommand,
  senderConfig,
  storedForLater,
  warnIfInterrupted,
} from "./Message.js";

/** Reports on a send that was accepted, after waiting for it if that was asked. */
export const reportSend = Effect.fnUntraced(function* (
  client: CliClient,
  accepted: IntentView,
  { json, wait }: { readonly json: boolean; readonly wait?: boolean },
): Effect.fn.Return<void, CliError> {
  const waiting = isWaiting(accepted);
  const ended = client.call("getIntent", { id: accepted.id, wait }).pipe(
    ifInterrupted(`It is stored, and will still be sent. To withdraw it: waybill intents cancel ${accepted.id}`),
    // Taking this for a refusal, a caller would send it again.
    Effect.mapError(
      ({ message }) =>
        new CommandFailed({
          code: EXIT.unavailable,
          message: `${message}. It is stored, so do not send it again: waybill trace ${accepted.id}`,
        }),
    ),
  );
  const intent = wait && waiting && client.online ? yield* ended : accepted;
  yield* report(json, intent, describeIntent);
  if (waiting && !client.online) return yield* storedForLater(wait);
  if (!wait || intent.outcome === "sent") return;
  const what = intent.held ? "It is held for an operator, and may have been sent" : "It was not sent whole";
  return yield* new CommandFailed({ code: EXIT.failed, message: `${what}: waybill trace ${intent.id}` });
});

export const send = (run: Run): CommandUnknownOpts =>
  messageCommand("send", "send a message")
    .option("-a, --account <name>", "the account to send from, unless there is only one")
    .requiredOption("-t, --to <address>", "the address, in the channel's own form")
    .option("--thread <id>", "a thread or topic at that address")
    .option("--reply-to <id>", "a message to quote, by its id on the platform or its intent's id")
    .option("--update-key <key>", "replace or edit the last message that had this key in this conversation")
    .option("--fallback <json>", 'where it goes if that fails: [{"account": "b", "to": "1", "after": "2m"}]', parseJson)
    .option("--metadata <json>", "your own fields, which come back with the send and its callbacks", parseJson)
    .option("--at <time>", AT_HELP)
    .action((words, options) =>
      run(
        Effect.gen(function* () {
          const { to, thread: threadId, replyTo: replyToId, at: sendAt, updateKey } = options;
          const config = yield* senderConfig(options.config);
          const account = yield* accountIn(config, options.account);
          const content = yield* contentOf(words, options);
          const client = yield* connect(config);
          // Not checked yet: the operation does that.
          const { fallback, metadata } = options as Pick<typeof SendMessageInput.Type, "fallback" | "metadata">;
          const request = {
            ...content,
            fallback,
            metadata,
            account,
            to,
            threadId,
            replyToId,
            sendAt,
            updateKey,
            reason: "cli",
          } as const;
          yield* reportSend(client, yield* warnIfInterrupted(client.call("sendMessage", request)), options);
        }),
      ),
    );
