// Bundles the library's entries into dist/lib, beside the declarations that tsc writes. Packages that only Waybill's own code
// uses are development dependencies and go into the bundle, because installing them whole takes over 100 MB more.
import { readFileSync } from "node:fs";
import { build } from "esbuild";

const { dependencies, peerDependencies } = JSON.parse(readFileSync("package.json", "utf8"));

const shared = {
  outdir: "dist/lib",
  outbase: "src",
  bundle: true,
  format: "esm",
  external: Object.keys({ ...dependencies, ...peerDependencies }),
  logLevel: "warning",
};

await Promise.all([
  build({
    ...shared,
    entryPoints: ["src/index.ts", "src/sdk/index.ts", "src/testing/index.ts"],
    chunkNames: "chunks/[name]-[hash]",
    splitting: true,
    platform: "node",
    target: "node20.19",
    banner: {
      js: 'import { createRequire as requireFor } from "node:module"; const require = requireFor(import.meta.url);',
    },
  }),
  // Built apart, because it also runs in browsers.
  build({ ...shared, entryPoints: ["src/client.ts"], target: "es2022" }),
]);
