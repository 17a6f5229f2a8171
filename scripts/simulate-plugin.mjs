// An esbuild plugin that removes copies and dynamic lookups from Effect's runtime, for the simulator's bundle.
// Each effect takes the same operations as before, so a seed has the same history with and without it.
import { readFileSync } from "node:fs";

/** A `switch` lets V8 inline each case. A lookup by name does not. */
const dispatch = (name, cases, call) =>
  `switch (${name}) { ${cases.map((op) => `case "${op}": return ${call(`"${op}"`)};`).join(" ")} default: return ${call(name)}; }`;

const COMMON_OPERATIONS = ["OnSuccess", "Success", "Commit", "Sync", "WithRuntime", "OnSuccessAndFailure", "Iterator"];
const COMMON_CONTINUATIONS = ["OnSuccess", "Iterator", "OnSuccessAndFailure", "RevertFlags", "While"];

/** For each of Effect's internal modules, the patterns to replace. */
const REWRITES = {
  fiberRuntime: [
    [/internalCall\(\(\) => /g, "("],
    // The simulator installs no tracer, and its bundle has one version of Effect.
    [
      /( {2}runLoop\(effect0\) \{.*?)cur = this\.currentTracer\.context\(.*?\}, this\);/s,
      `step(cur) { const op = cur._op; ${dispatch("op", COMMON_OPERATIONS, (op) => `this[${op}](cur)`)} }
      $1cur = this.step(cur);`,
    ],
    [/if \(!\(cont\._op in contOpSuccess\)\) \{.*?return contOpSuccess\[cont\._op\]\(/gs, "return resumeWith("],
    [
      /^const contOpSuccess =/m,
      `const resumeWith = (self, cont, value) => {
        const op = cont._op; ${dispatch("op", COMMON_CONTINUATIONS, (op) => `contOpSuccess[${op}](self, cont, value)`)}
      };
      const generatorNext = (function* () {})().next;
      $&`,
    ],
    // Each generator closure has a hidden class of its own, so looking up its \`next\` misses V8's caches.
    ["cont.effect_instruction_i0.next(value)", "generatorNext.call(cont.effect_instruction_i0, value)"],
    ["!core.exitIsExit(primitive)", 'primitive._op !== "Success" && primitive._op !== "Failure"'],
    [
      /if \(this\._fiberRefs\.locals\.has\(fiberRef\)\) \{.*?return fiberRef\.initial;/s,
      "const stack = this._fiberRefs.locals.get(fiberRef); return stack ? stack[0][1] : fiberRef.initial;",
    ],
    [
      / {2}setFiberRef\(fiberRef, value\) \{/,
      `$& const top = this._fiberRefs.locals.get(fiberRef)?.[0];
      if (top !== undefined && top[0] === this._fiberId && top[1] === value) return;`,
    ],
    [/this\._queue\.splice\(0, 1\)\[0\]/g, "this._queue.shift()"],
  ],
  fiberRefs: [
    // These maps are never changed in place, so a child can share its parent's until a value differs.
    [
      /const map = new Map\(\);\s*unsafeForkAs\(self, map, childId\);\s*return new FiberRefsImpl\(map\);/,
      `let map;
      self.locals.forEach((stack, fiberRef) => {
        const value = fiberRef.patch(fiberRef.fork)(stack[0][1]);
        if (!Equal.equals(stack[0][1], value)) (map ??= copyOf(self.locals)).set(fiberRef, [[childId, value], ...stack]);
      });
      return map ? new FiberRefsImpl(map) : self;`,
    ],
    [/new Map\(self\.locals\)/g, "copyOf(self.locals)"],
    [
      /^/,
      "const copyOf = (map) => { const copy = new Map(); map.forEach((value, key) => copy.set(key, value)); return copy; };",
    ],
    // Comparing two contexts hashes them, and storing an equal one does no harm.
    ["Equal.equals(currentValue, value)", "currentValue === value"],
    ["currentId[Equal.symbol](fiberId)", "currentId === fiberId || currentId[Equal.symbol](fiberId)"],
  ],
  core: [
    [/internalCall\(\(\) => /g, "("],
    [
      /export const deferredUnsafeMake = .*?return _deferred;\n\};/s,
      `const DeferredPrototype = {
        ...CommitPrototype,
        [deferred.DeferredTypeId]: deferred.deferredVariance,
        commit() { return deferredAwait(this); },
      };
      function DeferredImpl(fiberId) { this.state = MutableRef.make(deferred.pending([])); this.blockingOn = fiberId; }
      DeferredImpl.prototype = DeferredPrototype;
      export const deferredUnsafeMake = (fiberId) => new DeferredImpl(fiberId);`,
    ],
    // Nothing reads the length of such a function, and redefining it is slow.
    [/(export const fnUntraced = .*? => )Object\.defineProperty\((.*?), "length", \{.*?\}\);/s, "$1$2;"],
  ],
};

export const streamlineEffect = {
  name: "streamline-effect",
  setup(bundler) {
    for (const [name, rewrites] of Object.entries(REWRITES))
      bundler.onLoad({ filter: new RegExp(`effect.dist.esm.internal.${name}\\.js$`) }, ({ path }) => ({
        contents: rewrites.reduce(
          (source, [pattern, replacement]) => {
            const replaced = source.replace(pattern, replacement);
            if (replaced === source) throw new Error(`Effect's ${name} has changed, and no longer matches ${pattern}`);
            return replaced;
          },
          readFileSync(path, "utf8"),
        ),
      }));
  },
};
