// Bundles the executable, which then starts in a fraction of the time. What is loaded on demand stays in its own file.
import { chmodSync, readFileSync } from "node:fs";
import { build } from "esbuild";
import { dropUnusedSchemas, inlineEffectSteps, keepGatewayTogether } from "./bundle-plugins.mjs";

// Only the optional peers stay outside. Effect is a peer too, and loading it file by file would slow the start.
const { peerDependenciesMeta: optionalPeers } = JSON.parse(readFileSync("package.json", "utf8"));

await build({
  entryPoints: ["src/main.ts"],
  outdir: "dist",
  chunkNames: "chunks/[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  minifyWhitespace: true,
  minifySyntax: true,
  external: ["better-sqlite3", ...Object.keys(optionalPeers)],
  banner: {
    js: 'import { createRequire as requireFor } from "node:module"; const require = requireFor(import.meta.url);',
  },
  plugins: [keepGatewayTogether, dropUnusedSchemas, inlineEffectSteps],
  logLevel: "warning",
});
chmodSync("dist/main.js", 0o755);
