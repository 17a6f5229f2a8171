// Bundles the simulator and runs it. A bundle runs faster than a loader, and stays as it is while the source is edited.
import { createHash } from "node:crypto";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import { inlineEffectSteps } from "./bundle-plugins.mjs";

// Git worktrees can share one node_modules, so each checkout gets its own bundle.
const checkout = createHash("sha256").update(process.cwd()).digest("hex").slice(0, 8);
const outfile = resolve(`node_modules/.cache/waybill/simulate-${checkout}.mjs`);

await build({
  entryPoints: ["simulation/main.ts"],
  outfile,
  bundle: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  external: ["better-sqlite3", "../../channels/*/index.js"],
  banner: {
    js: 'import { createRequire as requireFor } from "node:module"; const require = requireFor(import.meta.url);',
  },
  plugins: [inlineEffectSteps],
  logLevel: "warning",
});
await import(pathToFileURL(outfile));
