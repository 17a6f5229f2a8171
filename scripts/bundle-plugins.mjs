// esbuild plugins that make the executable faster. They change how code is packed, and not what it does.
import { readFileSync } from "node:fs";
import { resolve, sep } from "node:path";

const SOURCE = resolve("src") + sep;
const GATEWAY = resolve("src/cli/start.ts");
/** These choose the command, and `send` must not load the gateway. */
const BEFORE_GATEWAY = [resolve("src/main.ts"), resolve("src/cli/index.ts")];

/**
 * esbuild makes a file for each set of lazy modules that share some code. That cuts the gateway into over 100 files,
 * each of which Node must find and read. If every lazy module imports the whole gateway, it stays in a few.
 */
export const keepGatewayTogether = {
  name: "keep-gateway-together",
  setup(bundler) {
    bundler.onResolve({ filter: /^\..*\.js$/ }, ({ kind, importer, path, resolveDir }) =>
      kind === "dynamic-import" && importer.startsWith(SOURCE) && !BEFORE_GATEWAY.includes(importer)
        ? { namespace: "lazy", path: resolve(resolveDir, path.replace(/js$/, "ts")) }
        : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: "lazy" }, ({ path }) => {
      const [gateway, lazy] = [JSON.stringify(GATEWAY), JSON.stringify(path)];
      const itsDefault = /^export default /m.test(readFileSync(path, "utf8")) ? `export { default } from ${lazy};` : "";
      return { contents: `import ${gateway}; export * from ${lazy}; ${itsDefault}`, resolveDir: "." };
    });
  },
};

/**
 * `effect/Schema` builds about a hundred schemas as it loads, and imports fast-check for one. esbuild can drop the unused
 * ones only if their classes are marked as pure, and if nobody destructures the whole module.
 */
export const dropUnusedSchemas = {
  name: "drop-unused-schemas",
  setup(bundler) {
    bundler.onLoad({ filter: /effect.dist.esm.Schema\.js$/ }, ({ path }) => ({
      contents: readFileSync(path, "utf8").replace(
        /^(export )?(class (\S+) extends \/\*#__PURE__\*\/.*?\{\})$/gms,
        "$1const $3 = /*#__PURE__*/ (() => $2)();",
      ),
    }));
    bundler.onLoad({ filter: /\.ts$/, namespace: "file" }, ({ path }) => ({
      loader: "ts",
      contents: readFileSync(path, "utf8").replace(
        /^const (\{.*\}) = Schema;/gm,
        (_, names) => `import ${names.replaceAll(":", " as")} from "effect/Schema";`,
      ),
    }));
  },
};

const replaceOrThrow = (source, pattern, replacement) => {
  const replaced = source.replace(pattern, replacement);
  if (replaced === source) throw new Error(`Effect's runtime has changed, and no longer matches ${pattern}`);
  return replaced;
};

/**
 * Effect's run loop wraps each step in two closures: one that marks where to cut a stack trace, and one for the tracer.
 * This inlines the first, and the second unless a tracer is installed, which takes a tenth off the CPU of a turn.
 */
export const inlineEffectSteps = {
  name: "inline-effect-steps",
  setup(bundler) {
    bundler.onLoad({ filter: /effect.dist.esm.internal.fiberRuntime\.js$/ }, ({ path }) => {
      const unmarked = replaceOrThrow(readFileSync(path, "utf8"), /internalCall\(\(\) => /g, "(");
      const isPlainStep = "this.currentTracer === tracer.nativeTracer && _version === cur[core.EffectTypeId]._V";
      const step = `cur = ${isPlainStep} ? this[cur._op](cur) : this.tracedStep(cur);`;
      const contents = replaceOrThrow(
        unmarked,
        /( {2}runLoop\(effect0\) \{.*?)cur = (this\.currentTracer\.context\(.*?\}, this\));/s,
        `tracedStep(cur) { return $2; }\n$1${step}`,
      );
      return { contents };
    });
  },
};
