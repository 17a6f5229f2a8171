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

const OLLAMA = "http://127.0.0.1:11434/v1";

const configWith = (
  agents: string,
): string => `# Check this file with \`waybill doctor\`, and run it with \`waybill start\`.
data: ./.waybill
http: { host: 127.0.0.1, port: 8642 }

agents:
${agents}
# Where to hear of held sends and parked accounts:
# alerts: { account: local, to: you }

accounts:
  # A chat in the browser. \`waybill start\` prints its address.
  local: { channel: qa, dm: open, allowFrom: you, cards: true }
`;

interface Section {
  readonly text: string;
  readonly variables: ReadonlyArray<string>;
}

const ECHO: Section = {
  text: `  main: { type: echo }\n  # main: { type: openai, baseUrl: "${OLLAMA}", model: llama3 }\n`,
  variables: [],
};

/** A server on this machine is taken to need no API key. */
const agentFor = (model: string | undefined, baseUrl: string | undefined): Work<Section> => {
  if (model === undefined) return baseUrl === undefined ? Effect.succeed(ECHO) : invalid("--base-url needs --model");
  const url = URL.parse(baseUrl ?? OLLAMA);
  if (!url?.protocol.startsWith("http")) return invalid("--base-url must start with https:// or http://");
  const variables = ["127.0.0.1", "localhost", "[::1]"].includes(url.hostname) ? [] : ["MODEL_API_KEY"];
  const lines = [
    "type: openai",
    `baseUrl: ${JSON.stringify(url.href)}`,
    `model: ${JSON.stringify(model)}`,
    ...variables.map((variable) => `apiKey: \${${variable}}`),
  ];
  return Effect.succeed({ text: `  main:\n${lines.map((line) => `    ${line}\n`).join("")}`, variables });
};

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
    .option("--model <name>", "answer with this model, and not with an echo")
    .option("--base-url <url>", `the model's OpenAI-compatible server (default: Ollama, ${OLLAMA})`)
    .action(({ config, json, channel = [], model, baseUrl }) =>
      run(
        Effect.gen(function* () {
          const sections = yield* Effect.forEach(new Set(channel.map((id) => id.toLowerCase())), accountFor);
          const agent = yield* agentFor(model, baseUrl);
          const file = resolve(config ?? defaultFiles()[0] ?? "waybill.yaml");
          const yaml = configWith(agent.text) + sections.map(({ text }) => text).join("");
          yield* write(file, /\.json$/i.test(file) ? `${JSON.stringify(parse(yaml), undefined, 2)}\n` : yaml);
          const variables = [agent, ...sections].flatMap((section) => section.variables);
          const first = variables.length === 0 ? "Now run" : `Set ${variables.join(", ")}, and run`;
          const start = config === undefined ? "waybill start" : `waybill start --config ${shellWord(config)}`;
          const lines = [
            `Wrote ${file}`,
            `${first}: ${start}`,
            ...(model ? [] : ["It echoes. For a model, edit `agents` in the file, or give init --model."]),
            channel.length === 0
              ? "It has only the local chat. For a platform, add to `accounts`, or give init --channel."
              : "Then write to your bot. It answers with a pairing code: admit yourself with `waybill pairing approve <code>`.",
          ];
          yield* report(json, { file, variables }, () => lines.join("\n"));
        }),
      ),
    );
