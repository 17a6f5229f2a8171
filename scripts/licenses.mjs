// Writes the licence of every package whose code is in a bundle to dist/THIRD-PARTY-LICENSES.txt.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const manifestOf = (folder) => JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));

const { metafile } = await build({
  entryPoints: ["src/main.ts", "src/index.ts", "web/widget.tsx"],
  outdir: "dist",
  bundle: true,
  write: false,
  metafile: true,
  format: "esm",
  platform: "node",
  external: ["better-sqlite3", ...Object.keys(manifestOf(".").peerDependenciesMeta)],
  logLevel: "error",
});

const folders = Object.keys(metafile.inputs).flatMap(
  (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
);

const noticeOf = (folder) => {
  const { name, version, license } = manifestOf(folder);
  const texts = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)(\.|-|$)/i.test(file));
  return [`${name} ${version} (${license})`, ...texts.map((file) => readFileSync(`${folder}/${file}`, "utf8"))].join(
    "\n\n",
  );
};

writeFileSync(
  "dist/THIRD-PARTY-LICENSES.txt",
  [...new Set(folders)]
    .sort()
    .map(noticeOf)
    .join(`\n${"-".repeat(80)}\n`),
);
