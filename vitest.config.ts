import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

// Many tests wait on processes of their own, so even two cores keep three files busy.
const workers = Math.max(3, availableParallelism() - 1);

/** The slow tests, which kill gateways, run clusters, drive a browser or start many commands. `npm run test:system` runs them. */
const SYSTEM_TESTS = [
  "test/executable/{kill,chat,wipe}.test.ts",
  "test/layers/{cluster,postgres}/*.test.ts",
  "test/{web,cli}/*.test.ts",
  "test/agents/supportBot.test.ts",
  "test/tenants/cluster.test.ts",
  "test/references/*.test.ts",
];

export default defineConfig({
  test: {
    projects: [
      { extends: true, test: { name: "main", include: ["test/**/*.test.ts"], exclude: SYSTEM_TESTS } },
      { extends: true, test: { name: "system", include: SYSTEM_TESTS } },
    ],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Loading Effect afresh for each file would take longer than the tests do.
    isolate: false,
    // The same least and most, or the pool ends a worker that is not isolated while the run goes on.
    minWorkers: workers,
    maxWorkers: workers,
  },
});
