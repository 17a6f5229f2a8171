// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the config file's variables
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as fc from "effect/FastCheck";
import * as Redacted from "effect/Redacted";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { stringify } from "yaml";
import { inFile, loadConfig } from "../../../src/layers/config/File.js";
import { resolveRuntimeConfig } from "../../../src/layers/config/ResolveConfig.js";
import { parseConfigText } from "../../../src/layers/config/Yaml.js";
import { Http } from "../../../src/services/ports/transport/Http.js";

const folder = mkdtempSync(join(tmpdir(), "waybill-"));
const file = join(folder, "waybill.yaml");
beforeAll(() => {
  vi.stubEnv("BOT_TOKEN", "42:hush\n");
  vi.stubEnv("PEOPLE", "12345678901234567890, +15550100,007");
});
afterAll(() => {
  vi.unstubAllEnvs();
  rmSync(folder, { recursive: true });
});

/** What the file comes to, or its error. */
const load = (content) => {
  writeFileSync(file, content);
  return Effect.gen(function* () {
    const config = yield* loadConfig(file);
    const { accounts, routes } = yield* Effect.mapError(resolveRuntimeConfig(config, folder), inFile(file));
    const plain = (_, value) =>
      Redacted.isRedacted(value?.token) ? { ...value, token: Redacted.value(value.token) } : value;
    const named = accounts.map((account) => ({ ...account, channel: account.channel.id }));
    return JSON.parse(JSON.stringify({ data: config.data, http: config.http, routes, accounts: named }, plain));
  }).pipe(
    Effect.catchAll(({ message }) => Effect.succeed(message)),
    Effect.provideService(Http, {}),
    Effect.runPromise,
  );
};

const CLEAN = `data: ./state
http:
  port: 9000
accounts:
  support:
    channel: telegram
    token: "42:hush"
    dm: allowlist
    allowFrom: ["12345678901234567890", "+15550100", "007"]
    requireMention: false
    turnTimeout: 5m
`;
const changed = (from, to) => {
  expect(CLEAN).toMatch(from);
  return CLEAN.replace(from, () => to);
};
const withKey = (line) => `${CLEAN}    ${line}\n`;
const withToken = (token) => changed('"42:hush"', token);
const withPeople = (people) => changed(/\[.*\]/, people);
const asJson = (indent) => JSON.stringify(Either.getOrThrow(parseConfigText(CLEAN, {})), undefined, indent);

it("reads a clean file, with paths relative to it", async () => {
  expect(await load(CLEAN)).toMatchObject({
    data: join(folder, "state"),
    http: { host: "127.0.0.1", port: 9000 },
    accounts: [
      {
        config: { token: "42:hush", mode: "polling" },
        settings: {
          allowFrom: ["12345678901234567890", "+15550100", "007"],
          requireMention: false,
          turnTimeout: 300_000,
        },
      },
    ],
  });
});

it.each(["", "# nothing yet\n", "{}"])("takes %j as the defaults", async (text) => {
  expect((await load(text)).accounts).toMatchObject([{ id: "local", channel: "qa" }]);
});

it.each(
  Object.entries({
    CRLF: CLEAN.replaceAll("\n", "\r\n"),
    "CR alone": CLEAN.replaceAll("\n", "\r"),
    "a BOM": `\uFEFF${CLEAN}`,
    "UTF-16": Buffer.from(`\uFEFF${CLEAN}`, "utf16le"),
    "UTF-16, big end first": Buffer.from(`\uFEFF${CLEAN}`, "utf16le").swap16(),
    "spaces at the ends of lines": CLEAN.replaceAll("\n", " \t\n"),
    "document marks and comments": `--- # ours\n${CLEAN}#  old: \${UNSET} \${broken\n...\n`,
    JSON: asJson(),
    "JSON with tabs": asJson("\t"),
    "JSON with bare numbers": asJson(2).replace(/"(\d{4,})"/g, "$1"),
    "no quotes": CLEAN.replaceAll('"', ""),
    "a list down the page": withPeople("\n      - 12345678901234567890\n      - +15550100\n      -\n      - 007"),
    "a list without brackets": withPeople("12345678901234567890, +15550100, 007"),
    "a list in a variable": withPeople("${PEOPLE}"),
    "an empty variable in a list": withPeople("[12345678901234567890, +15550100, ${UNSET:-}, 007]"),
    "a number copied from an address book": changed("+15550100", "\u202A+15550100\u202C"),
    "spaces around a token": withToken('" 42:hush\u00A0\u200B"'),
    "a variable that ends in a line break": withToken("${BOT_TOKEN}"),
    "a variable's default": withToken("${UNSET:-42:hush}"),
    "letter case": CLEAN.replace("telegram", "Telegram").replace("allowlist", "AllowList").replace("false", "No"),
    "a duration in words": changed("5m", "5 Minutes"),
    "a duration in seconds": changed("5m", "300s"),
    "a key left blank": withKey("allowGroups: # none yet"),
    "a comment with no space after its mark": changed("9000", "9000 #ours"),
    "a merged map": changed("dm: allowlist", "<<: &shared { dm: allowlist }"),
  }),
)("gives the same for %s", async (_, content) => {
  expect(await load(content)).toEqual(await load(CLEAN));
});

const withRoute = (keys) => `${CLEAN}routes:\n  - agent: main\n    ${keys}\n`;

it.each(
  [
    [changed("token", "tokne"), 'accounts.support.tokne: is not a known key. Did you mean "token"?'],
    [changed("allowFrom", "allow_from"), 'Did you mean "allowFrom"?'],
    [changed("token", "botToken"), 'Did you mean "token"?'],
    [changed("accounts", "acounts"), 'acounts: is not a known key. Did you mean "accounts"?'],
    [changed("port", "Port"), 'http.Port: is not a known key. Did you mean "port"?'],
    [changed("telegram", "telegarm"), 'Did you mean "telegram"?'],
    [changed("    channel: telegram\n", ""), "accounts.support.channel: is required"],
    [changed("support", "../support"), "expected a name"],
    [changed("allowlist", "closed"), "dm: expected one of pairing, allowlist, open, disabled"],
    [changed("9000", "90000"), "http.port: expected a whole number from 0 to 65535"],
    [changed("\n  port: 9000", " 9000"), "http: expected keys with values"],
    [changed("5m", "300"), "turnTimeout: expected a duration with its unit"],
    [withPeople("{ ada: 1 }"), "allowFrom: expected an id"],
    [withPeople("[1, [2]]"), "allowFrom.1: expected an id"],
    [withKey("agent: mian"), 'there is no agent "mian". Did you mean "main"?'],
    [withKey("mode: webhook"), "webhookSecret: expected a secret"],
    [withKey("apiUrl: example.org"), "apiUrl: expected an address that starts with https://"],
    [withKey("dm: open"), "line 12: this key is given twice"],
    [withKey("allowGroups: #general"), "line 12: a value starts with #"],
    [withKey("allowGroups:\n      - #general"), "line 13: a value starts with #"],
    [withKey("allowGroups: a, #b"), "line 12: a value holds #"],
    [withKey("allowGroups:\n      -1001\n      -1002"), "line 13: each item of a list needs a dash and a space"],
    [changed("\n  port: 9000", " { port:9000 }"), "line 2: between { and }, a key needs a colon and a space"],
    ["accounts:\n  a: { channel: qa, allowFrom: 1, 2 }", "line 2: between { and }"],
    ["agents:\n  main: { type: openai, system: Be brief, and kind }", "a value with a comma needs quotes"],
    ["schedules:\n  daily:\n    text: Meet in #general", "line 3: a value holds #"],
    [changed("./state", "$HOME/state"), "line 1: write a variable as ${NAME}"],
    [changed("port: 9000", "token: hush€"), "http.token: expected one line of ASCII"],
    [withToken(""), "token: is required"],
    [withToken("${UNSET}"), "token: the environment variable UNSET is not set"],
    [withToken("${constructor}"), "the environment variable constructor is not set"],
    [withToken("$BOT_TOKEN"), "line 7: write a variable as ${NAME}"],
    [withToken("${BOT_TOKEN"), "token: write a variable as ${NAME}"],
    [withToken("${ BOT_TOKEN }"), "token: write a variable as ${NAME}"],
    [withToken("“42:hush”"), "line 7: a value is in curly quotes"],
    ...[..."!*&"].map((symbol) => [withToken(`${symbol}hush`), `line 7: a value starts with ${symbol}`]),
    ...["@hush", "|hush", "]hush", '"\\hush"', "a: hush", '"a"hush'].map((token) => [withToken(token), "line 7: "]),
    [changed("  port", "\tport"), "line 3: YAML is indented with spaces"],
    [`${CLEAN}---\n${CLEAN}`, "a second document"],
    [`${CLEAN}  other:\n`, "accounts.other: has no value"],
    [withRoute("sender: ${UNSET:-}"), "routes.0.sender: has no value"],
    [`${CLEAN}routes: { agent: main, sender: }`, "routes.0.sender: has no value"],
    [withRoute("sendr: 1"), 'routes.0.sendr: is not a known key. Did you mean "sender"?'],
    [withRoute("account: suport"), 'there is no account "suport"'],
    [`${CLEAN}agents: { main: { type: openai, model: m } }`, "agents.main.baseUrl: is required"],
    [`${CLEAN}agents: { main: { type: gpt } }`, "agents.main.type: expected one of echo, openai, http"],
    [`${CLEAN}database: mysql://me:hush@db`, "database: expected an address that starts with postgres://"],
    ["accounts: { me: { channel: zalo-personal, alowFrom: 1 } }", 'Did you mean "allowFrom"?'],
    [`\`\`\`yaml\n${CLEAN}\`\`\`\n`, "line 1: this is a Markdown code fence"],
    [`// ours\n${asJson(2)}`, "line 1: a comment starts with #"],
    [changed("dm: ", "dm:\u00A0"), "line 8: this holds a no-break space"],
    [CLEAN.replaceAll("  ", "\u00A0 "), "line 3: this holds a no-break space"],
    [changed("5m", "0s"), "turnTimeout: expected a duration above zero"],
    [`${CLEAN}retention: 0 days`, "retention: expected a duration above zero"],
    [`${CLEAN}retention: 1M`, "retention: expected a duration with its unit"],
    ...["1 2", "1; 2", "+1 (555) 0100"].map((ids) => [
      withPeople(ids),
      "allowFrom.0: an id has no spaces or semicolons",
    ]),
    [withPeople('["*"]'), "allowFrom.0: * is no wildcard"],
    [withRoute('sender: "*"'), "routes.0.sender: * is no wildcard"],
    ["- hush", "the top level: expected keys with values"],
    ["a: &a [*a]", "aliased too deeply"],
    ["[".repeat(20_000), "line 1: "],
    [Buffer.from(`# café\n${CLEAN}`, "latin1"), "it is not text in UTF-8"],
    [Buffer.from(CLEAN, "utf16le"), "it is not text in UTF-8"],
    ["#".repeat(4 * 1024 * 1024 + 1), "larger than 4 MiB"],
  ].map(([content, cause]) => ({ content, cause })),
)("names the file and the cause, and no secret: $cause", async ({ content, cause }) => {
  const message = await load(content);
  expect(message).toEqual(expect.stringContaining(cause));
  expect(message).not.toContain("hush");
  for (const line of message.split("\n")) expect(line.slice(0, file.length + 2)).toBe(`${file}: `);
});

it("tells the problems of every account at once", async () => {
  const message = await load("accounts: { a: { channel: qa, dm: x, edits: x }, b: { channel: telegram } }");
  expect(message.match(/accounts\.\w+\.\w+/g)).toEqual(["accounts.a.edits", "accounts.a.dm", "accounts.b.token"]);
});

it("stops looking for problems where there are very many", async () => {
  const many = (line) => Array.from({ length: 6000 }, (_, index) => line(index)).join("\n");
  const lines = async (text) => (await load(text)).split("\n").length;
  expect(await lines(many((index) => `k${index}: 1`))).toBe(1);
  expect(await lines(`accounts:\n${many((index) => `  k${index}: 1`)}`)).toBe(20);
});

describe("for any input", () => {
  const holds = (arbitrary, check) => fc.assert(fc.property(arbitrary, check), { seed: 10, numRuns: 300 });
  const read = (text, environment = {}) => Either.getOrThrow(parseConfigText(text, environment));
  const PIECES = [..."\n :-#\"'[]{},&*!|>?\\$a1\t", "${V}", "$${", "${", ": ", "\n  ", "<<"];
  const soup = fc.array(fc.constantFrom(...PIECES), { minLength: 1, maxLength: 30 }).map((pieces) => pieces.join(""));

  it("a variable's value is never read as YAML", () =>
    holds(soup, (V) => {
      expect(read('a: ${V}\nb: ["x${V}", ${V}]\n"k${V}": $${V}', { V })).toEqual({
        a: V,
        b: [`x${V}`, V],
        [`k${V}`]: "${V}",
      });
    }));

  it("an unquoted id keeps every character", () =>
    holds(fc.stringMatching(/^[+-]?(0x|0o)?\d{1,30}([.e_:]\d{1,9})?$/), (id) => {
      expect(read(`a: ${id}\nb: [${id}]`)).toEqual({ a: id, b: [id] });
    }));

  it("YAML and JSON give back what was written, once ${ is escaped", () =>
    holds(fc.dictionary(fc.constantFrom("a", "b", "c"), fc.oneof(soup, fc.array(soup))), (value) => {
      const json = JSON.stringify(value).replace(/\$+\{/g, "$$$${");
      const meant = JSON.parse(json.replaceAll("$${", "${"));
      expect(read(json)).toEqual(meant);
      expect(read(stringify(JSON.parse(json), { lineWidth: 0 }))).toEqual(meant);
    }));

  it("a refusal never quotes a value", () =>
    holds(fc.tuple(soup, soup), ([before, after]) => {
      const result = parseConfigText(`token: ${before}hush${after}`, { V: "v" });
      // A refusal may name a key.
      if (Either.isLeft(result) && !result.left.message.includes("write a variable")) {
        expect(result.left.message).not.toContain("hush");
      }
    }));
});
