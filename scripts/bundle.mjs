// Bundles the executable, which then starts in a fraction of the time. What is loaded on demand stays in its own file.
import { chmodSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { build } from "esbuild";

// Only the optional peers stay outside. Effect is a peer too, and loading it file by file would slow the start.
const { peerDependenciesMeta: optionalPeers } = JSON.parse(readFileSync("package.json", "utf8"));

const GATEWAY = resolve("src/cli/start.ts");

/**
 * esbuild makes a file for each set of lazy modules that share some code. That cuts the gateway into over 100 files, and
 * Node takes about a millisecond to load each. If every lazy module imports the whole gateway, it stays in a few.
 */
const keepGatewayTogether = {
  name: "keep-gateway-together",
  setup(bundler) {
    bundler.onResolve({ filter: /^\..*\.js$/ }, ({ kind, importer, path, resolveDir }) => {
      const isInGateway = importer.startsWith(resolve("src")) && !importer.startsWith(resolve("src/cli/index.ts"));
      if (kind !== "dynamic-import" || !isInGateway || importer === resolve("src/main.ts")) return undefined;
      return { namespace: "lazy", path: resolve(resolveDir, path.replace(/js$/, "ts")) };
    });
    bundler.onLoad({ filter: /./, namespace: "lazy" }, ({ path }) => {
      const [gateway, lazy] = [JSON.stringify(GATEWAY), JSON.stringify(path)];
      const itsDefault = /^export default /m.test(readFileSync(path, "utf8")) ? `export { default } from ${lazy};` : "";
      return { contents: `import ${gateway}; export * from ${lazy}; ${itsDefault}`, resolveDir: "." };
    });
  },
};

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
  plugins: [keepGatewayTogether],
  logLevel: "warning",
});
chmodSync("dist/main.js", 0o755);
