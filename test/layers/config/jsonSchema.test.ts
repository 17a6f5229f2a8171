// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the config file's variables
import { readdirSync, readFileSync } from "node:fs";
import { Ajv } from "ajv";
import * as Effect from "effect/Effect";
import { expect, it } from "vitest";
import { parse } from "yaml";
import { BUILT_IN_CHANNELS } from "../../../src/layers/config/Channels.js";
import { configJsonSchema } from "../../../src/layers/config/JsonSchema.js";

const schema = await Effect.runPromise(configJsonSchema);
const validate = new Ajv({ strictTypes: false, allErrors: true, code: { optimize: false } }).compile(schema);
const problemsIn = (text) => (validate(parse(text)) ? "" : JSON.stringify(validate.errors));
const bot = (keys) => `accounts: { bot: { channel: telegram, token: "\${TOKEN}", ${keys} } }`;

const DOCS = new URL("../../../docs/", import.meta.url);
const examples = readdirSync(DOCS, { recursive: true })
  .filter((name) => name.endsWith(".md"))
  .flatMap((name) =>
    [...readFileSync(new URL(name, DOCS), "utf8").matchAll(/```yaml\n((?:accounts|agents|routes|data):[^`]*)```/g)].map(
      ([, text]) => [name, text],
    ),
  );

it.each(examples)("takes the example in docs/%s", (_, text) => expect(problemsIn(text)).toBe(""));

it.each([
  "{}",
  "{ $schema: ./waybill.schema.json, http: { port: 80, token: 12345 }, log: { level: debug } }",
  bot('allowFrom: [12345, "+1555"], dm: "${DM}", requireMention: false, pacing: off, turnTimeout: 5 minutes'),
  bot("allowFrom: 12345"),
  "accounts: { mine: { channel: waybill-channel-mine, anything: 1, dm: open } }",
  "agents: { a: { type: echo }, b: { type: openai, baseUrl: 'http://x/v1', model: m, temperature: 0.2 } }",
  "routes: [{ sender: 1, agent: main }]",
])("takes %s", (text) => expect(problemsIn(text)).toBe(""));

it.each([
  ["acounts: {}", "acounts"],
  ["http: { prot: 1 }", "prot"],
  ["log: { level: loud }", "/log/level"],
  [bot("tokne: x"), "tokne"],
  [bot("mode: push"), "/accounts/bot/mode"],
  [bot("dm: closed"), "/accounts/bot/dm"],
  ["accounts: { bot: { channel: telegram } }", "required property 'token'"],
  ["accounts: { bot: { token: x } }", "required property 'channel'"],
  ["accounts: { mine: { channel: ./mine.js, dm: closed } }", "/accounts/mine/dm"],
  ["agents: { a: { type: gpt } }", "/agents/a/type"],
  ["agents: { a: { type: echo, model: m } }", "model"],
  ["agents: { a: { type: http } }", "required property 'url'"],
  ["routes: [{ sender: 1 }]", "required property 'agent'"],
])("refuses %s", (text, cause) => expect(problemsIn(text)).toContain(cause));

it.each([...BUILT_IN_CHANNELS.keys()])("knows the keys of %s", (channel) => {
  const problems = problemsIn(`accounts: { a: { channel: ${channel}, dm: open, unheardOf: 1 } }`);
  expect(problems.match(/(?<="additionalProperty":")\w+/g)).toEqual(["unheardOf"]);
});

const PAGE_OF_SECTION = {
  alerts: "status.md",
  callbacks: "callbacks.md",
  notify: "notify.md",
  schedules: "schedules.md",
  slackApps: "slack-apps.md",
  staff: "approvals.md",
  targets: "message-tool.md",
  transcribe: "context.md",
};

const keysIn = (node, page) =>
  typeof node === "object"
    ? Object.entries(node).flatMap(([key, child]) => [
        ...(key === "properties" ? Object.keys(child).map((name) => ({ name, page })) : []),
        // A channel's own keys, an agent's and the notices are left out.
        ...(["allOf", "agents", "notices"].includes(key)
          ? []
          : keysIn(child, (page === "configuration.md" && PAGE_OF_SECTION[key]) || page)),
      ])
    : [];

it("the manual names every key, on its section's page", () => {
  const keys = keysIn(schema, "configuration.md");
  const isNamed = ({ name, page }) =>
    new RegExp(`[\`.]${name.replace("$", "\\$")}[\`.]|\\b${name}: `).test(readFileSync(new URL(page, DOCS), "utf8"));
  expect(keys).toContainEqual({ name: "turnTimeout", page: "configuration.md" });
  expect(keys.filter((key) => !isNamed(key))).toEqual([]);
});
