// npm run simulate -- --crashes N --seed S --workers W, or --replay SEED for the history of one episode.
import { once } from "node:events";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { Command, InvalidArgumentError } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import { type Episode, runEpisode } from "./Episode.js";

interface WorkerShare {
  readonly crashes: number;
  readonly firstSeed: number;
  readonly stride: number;
}

type Report = Omit<Episode, "history">;

const PROGRESS_EVERY_MS = 30_000;
const MAX_FAILURES = 10;

const work = async ({ crashes, firstSeed, stride }: WorkerShare): Promise<void> => {
  // Injected faults are errors by the thousand. A replay keeps its stacks.
  Error.stackTraceLimit = 0;
  let [seed, done] = [firstSeed, 0];
  process.once("beforeExit", () => {
    if (done < crashes) throw new Error(`Seed ${seed} is deadlocked`);
  });
  for (; done < crashes; seed += stride) {
    const { history: _, ...report } = await Effect.runPromise(runEpisode(seed)).catch((cause) => {
      throw new Error(`Seed ${seed} did not run to its end`, { cause });
    });
    parentPort?.postMessage(report);
    done += report.crashes;
  }
};

const printViolations = ({ seed, violations }: Report): void => {
  for (const { rule, detail } of violations.slice(0, 5)) console.log(`Seed ${seed}: ${rule}: ${detail}`);
  if (violations.length > 0) process.exitCode = 1;
};

const replay = async (seed: number): Promise<void> => {
  const episode = await Effect.runPromise(runEpisode(seed));
  console.log([JSON.stringify({ ...episode.setup, ...episode.features }), ...episode.history].join("\n"));
  printViolations(episode);
};

const simulate = async (crashes: number, seed: number, count: number): Promise<void> => {
  const total = {
    episodes: 0,
    failed: 0,
    crashes: 0,
    defects: 0,
    asked: 0,
    delivered: 0,
    flaggedDuplicates: 0,
    endedWithReason: 0,
  };
  const printTotals = (): void => {
    const { user, system } = process.cpuUsage();
    console.log(
      `${total.crashes} crashes and ${total.defects} defects in ${total.episodes} episodes, ${total.failed} with a violation. ` +
        `${total.asked} messages: ${total.delivered} delivered (${total.flaggedDuplicates} with a flagged duplicate), ` +
        `${total.endedWithReason} ended with a reason. ${Math.round(process.uptime())} s, ` +
        `${((user + system) / 1000 / total.crashes).toFixed(2)} ms of CPU a crash.`,
    );
  };
  const workers = Array.from({ length: count }, (_, index) => {
    const share: WorkerShare = { crashes: crashes / count, firstSeed: seed + index, stride: count };
    const resourceLimits = { maxYoungGenerationSizeMb: 192 };
    return new Worker(new URL(import.meta.url), { workerData: share, resourceLimits }).on(
      "message",
      (report: Report) => {
        total.episodes++;
        for (const key of [
          "crashes",
          "defects",
          "asked",
          "delivered",
          "flaggedDuplicates",
          "endedWithReason",
        ] as const) {
          total[key] += report[key];
        }
        printViolations(report);
        if (report.violations.length > 0 && ++total.failed === MAX_FAILURES)
          for (const each of workers) each.terminate();
      },
    );
  });
  setInterval(printTotals, PROGRESS_EVERY_MS).unref();
  await Promise.all(workers.map((worker) => once(worker, "exit")));
  printTotals();
  if (total.failed > 0) console.log("See an episode's history with: npm run simulate -- --replay SEED");
};

const wholeNumber =
  (least: number) =>
  (text: string): number => {
    if (/^\d{1,15}$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Expected a whole number of at least ${least}.`);
  };

if (isMainThread) {
  const options = new Command("simulate")
    .option("--crashes <count>", "run episodes until this many crashes were injected", wholeNumber(1), 10_000)
    .option("--seed <seed>", "the first episode's seed; the others count up from it", wholeNumber(0), 1)
    .option("--workers <count>", "threads to share the episodes", wholeNumber(1), 1)
    .option("--replay <seed>", "print the history of one episode", wholeNumber(0))
    .parse()
    .opts();
  await (options.replay === undefined
    ? simulate(options.crashes, options.seed, options.workers)
    : replay(options.replay));
} else await work(workerData);
