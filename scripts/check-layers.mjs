// Fails if a source folder imports one that comes later in the order below, so that no import cycle can form.
import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";

const inside = (parent, folders) => folders.map((folder) => `${parent}/${folder}`);

const ORDER = [
  "domain",
  ...inside("domain", ["markdown", "settings", "message", "live", "intent", "turn", "inbox", "access", "admin"]),
  ...inside("services", ["ports", "runtime", "account", "outbound", "live", "turn", "inbound"]),
  ...inside("services", ["automation", "admin", "supervisor"]),
  ...["sdk", "channels", "layers", "cli", "testing", "."],
];
const IMPORT = /(?:from |import ?\(?)"([^"]+)"/g;

const folderOf = (path) =>
  path.includes("/") ? ORDER.findLast((folder) => path.startsWith(`${folder}/`)) : ORDER.at(-1);

const problemWith = (file, specifier) => {
  const from = folderOf(file);
  if (from === undefined) return "is in no known folder";
  if (!specifier.startsWith(".")) {
    const doesIo = /^node:(fs|net|https?|child_process)\b/.test(specifier);
    return doesIo && from.startsWith("domain") ? `imports ${specifier}, and the domain does no I/O` : undefined;
  }
  const target = posix.join(posix.dirname(file), specifier);
  const to = folderOf(target);
  if (from === "channels" && to !== "channels" && target !== "sdk/index.js") {
    return `imports ${target}, and a channel may import only sdk/index.js`;
  }
  return ORDER.indexOf(to) > ORDER.indexOf(from) ? `imports ${target}, and ${to} comes after ${from}` : undefined;
};

const problems = readdirSync("src", { recursive: true })
  .filter((file) => file.endsWith(".ts"))
  .flatMap((file) =>
    [...readFileSync(`src/${file}`, "utf8").matchAll(IMPORT)].flatMap(([, specifier]) => {
      const problem = problemWith(file.replaceAll("\\", "/"), specifier);
      return problem === undefined ? [] : `src/${file} ${problem}`;
    }),
  );

for (const problem of problems) console.error(problem);
process.exitCode = problems.length === 0 ? 0 : 1;
