// Installs the package outside the checkout, as a stranger would, and uses it. With --git it comes from a git URL of
// the last commit, and otherwise from a tarball of the last build.
import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";

const checkout = resolve(import.meta.dirname, "..");
const folder = mkdtempSync(join(tmpdir(), "waybill-package-"));
const run = (program, args, cwd = folder) =>
  execFileSync(program, args, { cwd, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] });

const install = () => {
  writeFileSync(join(folder, "package.json"), JSON.stringify({ private: true, type: "module" }));
  const flags = ["--no-audit", "--no-fund", "--loglevel=error", "--prefer-offline", "@types/node@20"];
  if (process.argv.includes("--git")) return run("npm", ["install", `git+${pathToFileURL(checkout)}`, ...flags]);
  run("npm", ["pack", "--ignore-scripts", "--loglevel=error", "--pack-destination", folder], checkout);
  const tarball = readdirSync(folder).find((name) => name.endsWith(".tgz"));
  run("npm", ["install", "--ignore-scripts", `./${tarball}`, ...flags]);
  const unbuilt = spawnSync(join(folder, "node_modules/.bin/waybill"), ["start"], { cwd: folder, timeout: 30_000 });
  assert.match(String(unbuilt.stderr), /npm rebuild better-sqlite3/, "With its install script blocked, it must say so");
  // The checkout has compiled SQLite already, which takes minutes.
  const addon = "node_modules/better-sqlite3/build/Release/better_sqlite3.node";
  cpSync(join(checkout, addon), join(folder, addon));
};

const answersAMessage = async () => {
  writeFileSync(join(folder, "waybill.yaml"), "http: { port: 0 }\n");
  const waybill = join(folder, "node_modules/.bin/waybill");
  const gateway = spawn(waybill, ["start", "--json"], { cwd: folder, stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(gateway, "exit");
  try {
    const { url } = JSON.parse((await Promise.race([once(gateway.stdout, "data"), exited]))[0]);
    const headers = { authorization: `Bearer ${readFileSync(join(folder, ".waybill/token"), "utf8").trim()}` };
    await fetch(`${url}/hooks/local`, { method: "POST", headers, body: '{"text":"ping"}' });
    const answered = async () =>
      (await (await fetch(`${url}/hooks/local`, { headers })).json()).messages.some(
        (m) => m.fromBot && m.text === "ping",
      );
    for (let tries = 0; !(await answered()); tries++, await setTimeout(100)) assert(tries < 100, "No answer came");

    const page = await (await fetch(`${url}/console`)).text();
    const assets = Array.from(page.matchAll(/(?:src|href)="([^"]+)"/g), ([, path]) => path);
    assert(assets.length > 0, "The console names no script or style");
    for (const path of assets) assert.equal((await fetch(new URL(path, url))).status, 200, path);
    assert.equal(JSON.parse(run(waybill, ["channels", "--json"])).length, 24);
  } finally {
    gateway.kill();
    await exited;
  }
};

/** A program and Waybill exchange Effect values, so they must resolve the same copy. */
const sharesEffect = () => {
  const copies = run("npm", ["ls", "effect", "--all", "--parseable"]).trim().split("\n");
  assert.equal(copies.length, 1, `effect is installed more than once: ${copies}`);
};

const entriesImport = () => {
  const entries = {
    waybill: "createGateway",
    "waybill/channel-message": "makeApiClient",
    "waybill/client": "createClient",
    "waybill/testing": "makeTestGateway",
  };
  const imports = Object.entries(entries).map(([entry, name]) => `import { ${name} } from "${entry}";`);
  run(process.execPath, ["--input-type=module", "--eval", imports.join("")]);
};

const docsCompile = () => {
  const pages = [
    "README.md",
    ...readdirSync(join(checkout, "docs"), { recursive: true }).map((name) => `docs/${name}`),
  ];
  const files = pages
    .filter((page) => page.endsWith(".md"))
    .flatMap((page) =>
      Array.from(readFileSync(join(checkout, page), "utf8").matchAll(/^```ts\n(.*?)^```/gms), ([, code], index) => {
        const file = `${page.replace(/\W/g, "-")}-${index}.ts`;
        writeFileSync(join(folder, file), code);
        return file;
      }),
    );
  const compilerOptions = {
    strict: true,
    noEmit: true,
    module: "nodenext",
    target: "es2023",
    skipLibCheck: true,
    types: ["node"],
    // One example uses the AI SDK, which Waybill does not depend on.
    paths: { ai: [join(checkout, "node_modules/ai/dist/index.d.ts")] },
  };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions, files }));
  execFileSync(join(checkout, "node_modules/.bin/tsc"), { cwd: folder, stdio: "inherit" });
  return `${files.length} code blocks of the docs compile against its types`;
};

try {
  install();
  await answersAMessage();
  entriesImport();
  sharesEffect();
  const megabytes = Number.parseInt(run("du", ["-sm", "node_modules"]), 10);
  console.log(
    `The installed package (${megabytes} MB) answers a message, serves its console and imports, and ${docsCompile()}.`,
  );
} finally {
  rmSync(folder, { recursive: true, force: true });
}
