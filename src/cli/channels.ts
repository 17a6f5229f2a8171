import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import { guaranteeOf, type MessageCapabilities } from "../domain/message/Capabilities.js";
import { BUILT_IN_CHANNELS } from "../layers/config/Channels.js";
import type { AnyChannel } from "../services/ports/Channel.js";
import { command, type Run, report, table } from "./Common.js";

const featuresOf = ({ attachments, threads, interactive, live, delivery }: MessageCapabilities): string =>
  Object.entries({
    files: attachments?.upload,
    "file URLs": attachments?.remoteUrl && !attachments.upload,
    replies: threads?.reply,
    threads: threads?.topic || threads?.nativeThread,
    polls: interactive?.polls,
    reactions: interactive?.reactions,
    edits: live?.edit,
    streams: live?.nativeStream,
    typing: live?.typingMs,
    silent: delivery?.silent,
  })
    .flatMap(([feature, declared]) => (declared ? feature : []))
    .join(", ");

const HEADINGS = ["Channel", "Platform", "Delivery", "Missed events", "Features"];

const rowOf = ({ id, label, capabilities }: Pick<AnyChannel, "id" | "label" | "capabilities">): Array<string> => [
  id,
  label,
  guaranteeOf(capabilities),
  capabilities.receive?.lossWindow === undefined ? "redelivered" : "loss window",
  featuresOf(capabilities),
];

/** What each feature is where a channel declares it, and what the core does where it does not. */
const INTERACTIVE = [
  ["cards", "Cards", "text"],
  ["tables", "Tables", "columns"],
  ["buttons", "Buttons", "numbered"],
  ["selects", "Selects", "numbered"],
  ["forms", "Forms", "questions"],
  ["commands", "Commands", "typed"],
  ["mentions", "Mentions", "text"],
  ["privateReplies", "Private", "direct or refused"],
] as const;
const INTERACTIVE_HEADINGS = ["Channel", ...INTERACTIVE.map(([, heading]) => heading)];

const interactiveRowOf = ({
  id,
  capabilities: { interactive = {} },
}: Pick<AnyChannel, "id" | "capabilities">): Array<string> => [
  id,
  ...INTERACTIVE.map(([feature, , otherwise]) => {
    if (interactive[feature]) return "native";
    return feature === "selects" && interactive.buttons ? "buttons" : otherwise;
  }),
];

const asMarkdown = ([headings = [], ...rows]: ReadonlyArray<ReadonlyArray<string>>): string =>
  [headings, headings.map(() => "---"), ...rows.map(([id, ...rest]) => [`[${id}](channels/${id}.md)`, ...rest])]
    .map((row) => `| ${row.join(" | ")} |`)
    .join("\n");

const list = Effect.fnUntraced(function* (json: boolean, markdown: boolean): Effect.fn.Return<void> {
  const modules = yield* Effect.forEach(BUILT_IN_CHANNELS.values(), (load) => Effect.promise(load));
  const declared = modules.map(({ default: { id, label, capabilities } }) => ({
    id,
    label,
    guarantee: guaranteeOf(capabilities),
    capabilities,
  }));
  yield* report(json, declared, (all) =>
    [
      [HEADINGS, ...all.map(rowOf)],
      [INTERACTIVE_HEADINGS, ...all.map(interactiveRowOf)],
    ]
      .map((rows) => (markdown ? asMarkdown(rows) : table(rows)))
      .join("\n\n"),
  );
});

export const channels = (run: Run): CommandUnknownOpts =>
  command("channels", "list the built-in channels, with their delivery guarantees and features")
    .option("--markdown", "print the tables of docs/channels.md", false)
    .action(({ json, markdown }) => run(list(json, markdown)));
