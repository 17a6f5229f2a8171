import { mkdir, writeFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import { parse } from "yaml";
import { decodeStrictly, suggestion } from "../../domain/Problems.js";
import { BUILT_IN_CHANNELS } from "../../layers/config/Channels.js";
import { defaultFiles } from "../../layers/config/File.js";
import { CommandFailed, command, EXIT, invalid, type Run, report } from "../Common.js";
import type { Work } from "./Shared.js";

const CONFIG = `# Check this file with \`waybill doctor\`, and run it with \`waybill start\`.
data: ./.waybill
http: { host: 127.0.0.1, port: 8642 }

agents:
  main: { type: echo }
  # main: { type: openai, baseUrl: "http://127.0.0.1:11434/v1", model: llama3 }

# Where to hear of held sends and parked accounts:
# alerts: { account: local, to: you }

accounts:
  # A chat in the browser. \`waybill start\` prints its address.
  local: { channel: qa, dm: open }
`;

interface Section {
  readonly text: string;
  readonly variables: ReadonlyArray<string>;
}

/** An account with each key that its channel requires, to be read from the environment. */
const accountFor = (id: string): Work<Section> =>
  Effect.gen(function* () {
    const load = BUILT_IN_CHANNELS.get(id);
    if (!load) return yield* invalid(`There is no channel "${id}". ${suggestion(id, [...BUILT_IN_CHANNELS.keys()])}`);
    const { default: channel } = yield* Effect.promise(load);
    const problems = Either.getOrElse(Either.flip(decodeStrictly(channel.config, {})), () => []);
    const keys = problems.flatMap(({ path }) => path[0] ?? []);
    const variables = keys.map((key) => `${id}_${key.replace(/[A-Z]/g, "_$&")}`.replaceAll("-", "_").toUpperCase());
    const lines = keys.map((key, index) => `    ${key}: \${${variables[index]}}\n`);
    return {
      text: `  # Its other keys are in docs/channels/${id}.md.\n  ${id}:\n    channel: ${id}\n${lines.join("")}`,
      variables,
    };
  });

const write = (file: string, text: string): Work =>
  Effect.tryPromise({
    try: () => mkdir(dirname(file), { recursive: true }).then(() => writeFile(file, text, { flag: "wx", mode: 0o600 })),
    catch: (cause) => {
      const { code, message } = cause as NodeJS.ErrnoException;
      return new CommandFailed({
        code: EXIT.failed,
        message: code === "EEXIST" ? `${file} exists, and is left as it is` : message,
      });
    },
  });

const shellWord = (text: string): string => (/^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

export const init = (run: Run): CommandUnknownOpts =>
  command("init", "write a config file that works as it is")
    .option("--channel <ids...>", "also add an account on each of these channels")
    .action(({ config, json, channel = [] }) =>
      run(
        Effect.gen(function* () {
          const sections = yield* Effect.forEach(new Set(channel.map((id) => id.toLowerCase())), accountFor);
          const file = resolve(config ?? defaultFiles()[0] ?? "waybill.yaml");
          const yaml = CONFIG + sections.map(({ text }) => text).join("");
          yield* write(file, /\.json$/i.test(file) ? `${JSON.stringify(parse(yaml), undefined, 2)}\n` : yaml);
          const variables = sections.flatMap((section) => section.variables);
          const first = variables.length === 0 ? "Now run" : `Set ${variables.join(", ")}, and run`;
          const start = config === undefined ? "waybill start" : `waybill start --config ${shellWord(config)}`;
          yield* report(json, { file, variables }, () => `Wrote ${file}\n${first}: ${start}`);
        }),
      ),
    );
