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
    buttons: interactive?.buttons,
    polls: interactive?.polls,
    reactions: interactive?.reactions,
    edits: live?.edit,
    streams: live?.nativeStream,
    typing: live?.typingMs,
    silent: delivery?.silent,
  })
    .flatMap(([feature, declared]) => (declared ? feature : []))
    .join(", ");

const HEADINGS = ["Channel", "Platform", "Sends arrive", "Inbound", "Beyond text"];

const rowOf = ({ id, label, capabilities }: Pick<AnyChannel, "id" | "label" | "capabilities">): Array<string> => [
  id,
  label,
  guaranteeOf(capabilities),
  capabilities.receive?.lossWindow === undefined ? "redelivered" : "loss window",
  featuresOf(capabilities),
];

const asMarkdown = (rows: ReadonlyArray<ReadonlyArray<string>>): string =>
  [HEADINGS, HEADINGS.map(() => "---"), ...rows.map(([id, ...rest]) => [`[${id}](channels/${id}.md)`, ...rest])]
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
    markdown ? asMarkdown(all.map(rowOf)) : table([HEADINGS, ...all.map(rowOf)]),
  );
});

export const channels = (run: Run): CommandUnknownOpts =>
  command("channels", "list the built-in channels, with what each declares")
    .option("--markdown", "print the table of docs/channels.md", false)
    .action(({ json, markdown }) => run(list(json, markdown)));
