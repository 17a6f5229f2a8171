// What the commands that send something share.
import { openAsBlob } from "node:fs";
import { stat } from "node:fs/promises";
import { basename } from "node:path";
import { type Command, Option } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import type { IntentView } from "../domain/intent/IntentView.js";
import { SendPriority } from "../domain/intent/Priority.js";
import { MAX_ATTACHMENT_BYTES, MAX_JSON_BODY_BYTES } from "../domain/Limits.js";
import { type AttachmentInput, Content } from "../domain/message/Content.js";
import type { Config } from "../layers/config/Config.js";
import { decodeText, loadConfig } from "../layers/config/File.js";
import { cell } from "./admin/Format.js";
import { type CliError, CommandFailed, type CommonOptions, command, EXIT, invalid, requireGateway } from "./Common.js";
import { type ContentOptions, contentIn, withContentOptions } from "./ContentOptions.js";

const standardInput: Effect.Effect<string, CommandFailed> = Effect.tryPromise({
  try: async () => {
    const chunks: Array<Buffer> = [];
    let size = 0;
    for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > MAX_JSON_BODY_BYTES) throw new Error("it is larger than 2 MiB");
      chunks.push(chunk);
    }
    return decodeText(Buffer.concat(chunks)).replace(/\r\n?/g, "\n").trimEnd();
  },
  catch: (cause) => invalid(`Standard input cannot be read: ${(cause as Error).message}`),
});

/** Only `-` means standard input. An empty argument is usually an unset variable, and stdin may belong to a shell loop. */
export const textOf = (typed: string): Effect.Effect<string, CommandFailed> =>
  typed === "-" ? standardInput : Effect.succeed(typed);

const openFile = (path: string): Effect.Effect<AttachmentInput, CommandFailed> =>
  Effect.tryPromise({
    try: async () => {
      const found = await stat(path);
      if (!found.isFile() || found.size > MAX_ATTACHMENT_BYTES) throw new Error("it is not a file of up to 100 MB");
      const { default: mime } = await import("mime");
      return {
        name: basename(path),
        mimeType: mime.getType(path) ?? "application/octet-stream",
        content: await openAsBlob(path),
      };
    },
    catch: (cause) => invalid(`${path} cannot be attached: ${(cause as Error).message}`),
  });

export const collect = (item: string, items: Array<string>): Array<string> => [...items, item];

type MessageOptions = CommonOptions &
  ContentOptions & {
    readonly text?: string;
    readonly file: Array<string>;
    readonly plain?: true;
    readonly silent?: true;
    readonly idempotencyKey?: string;
    readonly expiresIn?: string;
    readonly priority?: SendPriority;
    readonly wait?: true;
  };

export const messageCommand = (name: string, description: string): Command<[Array<string>], MessageOptions> =>
  withContentOptions(command(name, description), Content)
    .argument(
      "[text...]",
      "the message, in Markdown, after -- if it starts with a dash; - or nothing else to send reads standard input",
    )
    .option("--text <text>", "the message, if it is not given as an argument")
    .option("-f, --file <path>", "a file to attach; repeat it for more", collect, [])
    .option("--plain", "do not read the text as Markdown")
    .option("--silent", "deliver it without a notification")
    .option("--idempotency-key <key>", "repeating a key gives the first result, and sends nothing")
    .option("--expires-in <duration>", "how long to keep trying, such as 1h")
    .addOption(new Option("--priority <level>", "what goes first under a rate limit").choices(SendPriority.literals))
    .option("-w, --wait", "wait until it has ended, and exit with 1 unless it was sent");

export const AT_HELP = "when to send it: a time with its offset, such as 2027-03-01T09:00+01:00, or epoch milliseconds";

export const contentOf = Effect.fnUntraced(function* (
  words: ReadonlyArray<string>,
  options: MessageOptions,
): Effect.fn.Return<Content & Pick<MessageOptions, "idempotencyKey" | "expiresIn" | "priority">, CommandFailed> {
  const { text: given, file: files, plain, silent, idempotencyKey, expiresIn, priority } = options;
  if (given !== undefined && words.length > 0) return yield* invalid("Give the text once: by --text or as arguments");
  const { card, form, poll, template } = options;
  const isEmpty = words.length + files.length === 0 && (card ?? form ?? poll ?? template) === undefined;
  const text = yield* textOf(given ?? (isEmpty ? "-" : words.join(" ")));
  const attachments = files.length === 0 ? undefined : yield* Effect.forEach(files, openFile);
  return {
    ...contentIn(options),
    text,
    attachments,
    format: plain && "plain",
    silent,
    idempotencyKey,
    expiresIn,
    priority,
  };
});

export const senderConfig = (path: string | undefined): Effect.Effect<Config, CliError> =>
  requireGateway(loadConfig(path));

export const accountIn = ({ accounts }: Config, given: string | undefined): Effect.Effect<string, CommandFailed> => {
  const [only, another] = Object.keys(accounts);
  const account = given ?? (another === undefined ? only : undefined);
  if (account) return Effect.succeed(account);
  return invalid(
    only ? `Give --account: one of ${Object.keys(accounts).join(", ")}` : "Give --account. See: waybill accounts list",
  );
};

export const isWaiting = ({ outcome, held }: IntentView): boolean => outcome === undefined && !held;

export const storedForLater = (wait: boolean | undefined): CommandFailed =>
  new CommandFailed({
    code: wait ? EXIT.unavailable : 0,
    message: "No gateway is running. The message is stored, and is sent when one starts.",
  });

/** Whoever stops a wait may think that the send has stopped too, and repeat it. */
export const ifInterrupted =
  (message: string) =>
  <A, E>(wait: Effect.Effect<A, E>): Effect.Effect<A, E> =>
    Effect.onInterrupt(wait, () => Effect.sync(() => process.stderr.write(`${message}\n`)));

export const warnIfInterrupted: ReturnType<typeof ifInterrupted> = ifInterrupted(
  "Whatever is stored will still be sent, so look before you repeat this.",
);

export const describeIntent = ({ id, status, outcome, held, failure, receipt, sendAt }: IntentView): string =>
  [
    id,
    held ? "held" : (outcome ?? status),
    sendAt && `until ${new Date(sendAt).toISOString()}`,
    receipt?.platformMessageIds.join(","),
    receipt?.possibleDuplicate && "(possibly twice)",
    failure && cell(`${failure.kind}: ${failure.message}`),
  ]
    .filter(Boolean)
    .join(" ");
