import type { Command, CommandUnknownOpts } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import { EditMessage } from "../../domain/admin/Requests.js";
import type { IntentView } from "../../domain/intent/IntentView.js";
import type { ApiError } from "../../layers/http/ApiError.js";
import { type CliClient, connect } from "../Client.js";
import { type CommonOptions, command, type Run } from "../Common.js";
import { type ContentOptions, contentIn, withContentOptions } from "../ContentOptions.js";
import { senderConfig, textOf } from "../Message.js";
import { reportSend } from "../send.js";
import type { Work } from "./Shared.js";

type Options = CommonOptions & ContentOptions & { account?: string; to?: string; wait?: true };

const changeCommand = (name: string, description: string): Command<[string], Options> =>
  command(name, description)
    .argument("<id>", "the intent's id, or a platform message id from its receipt")
    .option("-a, --account <name>", "for a platform's id: on this account")
    .option("-t, --to <address>", "for a platform's id: at this address")
    .option("-w, --wait", "wait until it has ended, and exit with 1 unless it was done");

/** The channel renders the change, so this needs the whole config, as a send does. */
const change = (options: Options, ask: (client: CliClient) => Effect.Effect<IntentView, ApiError>): Work =>
  Effect.gen(function* () {
    const client = yield* connect(yield* senderConfig(options.config));
    yield* reportSend(client, yield* ask(client), options);
  });

export const edit = (run: Run): CommandUnknownOpts =>
  withContentOptions(changeCommand("edit", "replace the text of a sent or waiting message"), EditMessage)
    .argument("<text...>", "the new text, in Markdown; - reads standard input")
    .option("--plain", "do not read the text as Markdown")
    .action((id, words, options) => {
      const { account, to, plain } = options;
      const fields = { ...contentIn(options), id, account, to, format: plain && ("plain" as const) };
      run(
        Effect.flatMap(textOf(words.join(" ")), (text) =>
          change(options, (client) => client.call("editMessage", { ...fields, text })),
        ),
      );
    });

export const remove = (run: Run): CommandUnknownOpts =>
  changeCommand("delete", "delete a sent message, or cancel a waiting one").action((id, options) =>
    run(change(options, (client) => client.call("deleteMessage", { id, account: options.account, to: options.to }))),
  );
