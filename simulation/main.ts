// npm run simulate -- --crashes N --seed S --workers W, or --replay SEED for the history of one episode.
import { once } from "node:events";
import { setFlagsFromString } from "node:v8";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { Command, InvalidArgumentError } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import { type EpisodeOptions, runEpisode } from "./Episode.js";
import { makeRunTotals, type Report } from "./Totals.js";
import { ALL_FEATURES } from "./World.js";

interface Run {
  readonly crashes: number;
  readonly firstSeed: number;
  readonly episode: EpisodeOptions;
  /** Shared by the workers: how many episodes have begun, and how many crashes have been injected. */
  readonly counters: Int32Array;
}

const [BEGUN, CRASHES] = [0, 1];
const PROGRESS_EVERY_MS = 30_000;
/** An episode that throws adds no crashes, so a run in which all do, as without a SQLite driver, would never end. */
const MOST_THROWN_IN_ROW = 10;
/**
 * Each gateway makes hidden classes, which keep it alive through a young collection, so that would copy every killed
 * gateway twice. Rare full collections take a quarter less CPU in all, and about 1 GB for each worker.
 */
const V8_FLAGS = "--gc-global --min-semi-space-size=384 --max-semi-space-size=384 --no-flush-bytecode";

/** An episode that throws or deadlocks counts as a violation. */
const reportOn = (seed: number, options: EpisodeOptions): Promise<Report> =>
  new Promise<Report>((resolve, reject) => {
    process.removeAllListeners("beforeExit").once("beforeExit", () => reject("it is deadlocked"));
    Effect.runPromise(runEpisode(seed, options)).then(({ history: _, ...report }) => resolve(report), reject);
  }).catch((cause) => ({ seed, violations: [{ rule: "did not end", detail: String(cause) }] }));

const work = async ({ crashes, firstSeed, episode, counters }: Run): Promise<void> => {
  // Injected faults are errors by the thousand. A replay keeps its stacks.
  Error.stackTraceLimit = 0;
  let thrownInRow = 0;
  while (Atomics.load(counters, CRASHES) < crashes && thrownInRow < MOST_THROWN_IN_ROW) {
    const report = await reportOn(firstSeed + Atomics.add(counters, BEGUN, 1), episode);
    thrownInRow = report.crashes === undefined ? thrownInRow + 1 : 0;
    Atomics.add(counters, CRASHES, report.crashes ?? 0);
    parentPort?.postMessage(report);
  }
};

const printViolations = ({ seed, violations }: Report): void => {
  for (const { rule, detail } of violations.slice(0, 5)) console.log(`Seed ${seed}: ${rule}: ${detail}`);
  if (violations.length > 0) process.exitCode = 1;
};

const replay = async (seed: number, options: EpisodeOptions): Promise<void> => {
  const episode = await Effect.runPromise(runEpisode(seed, options));
  console.log([JSON.stringify({ ...episode.setup, ...episode.features }), ...episode.history].join("\n"));
  printViolations(episode);
};

const simulate = async (run: Run, workerCount: number): Promise<void> => {
  const totals = makeRunTotals();
  const ended = new Set<number>();
  /** A seed that stays here from one progress line to the next may be in an endless loop. */
  const underWay = (): string =>
    Array.from({ length: Atomics.load(run.counters, BEGUN) }, (_, index) => run.firstSeed + index)
      .filter((seed) => !ended.has(seed))
      .join(" ");
  const onReport = (report: Report): void => {
    ended.add(report.seed);
    totals.add(report);
    printViolations(report);
  };
  setFlagsFromString(V8_FLAGS);
  const workers = Array.from({ length: workerCount }, () =>
    new Worker(new URL(import.meta.url), { workerData: run }).on("message", onReport),
  );
  let isStopped = false;
  const stop = (): void => {
    isStopped = true;
    for (const worker of workers) void worker.terminate();
  };
  process.on("SIGINT", stop).on("SIGTERM", stop);
  const printProgress = (): void =>
    console.log(
      `${Math.floor((100 * totals.crashes()) / run.crashes)}%: ${totals.progress()} Under way: ${underWay()}`,
    );
  setInterval(printProgress, PROGRESS_EVERY_MS).unref();
  try {
    await Promise.all(workers.map((worker) => once(worker, "exit")));
  } finally {
    if (isStopped) console.log(`Stopped early. These seeds were under way, and are not counted: ${underWay()}`);
    console.log(totals.summary());
  }
  if (totals.failedSeeds.length > 0)
    console.log("To see an episode's history, give the same options and --replay SEED.");
};

const wholeNumber =
  (least: number) =>
  (text: string): number => {
    if (/^\d{1,9}$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Expected a whole number of at least ${least}, with at most 9 digits.`);
  };

/** Above a half, a step of several boundaries hardly ever gets through. */
const chance = (text: string): number => {
  if (Number(text) > 0 && Number(text) <= 0.5) return Number(text);
  throw new InvalidArgumentError("Expected a number above 0 and at most 0.5.");
};

if (isMainThread) {
  const { crashes, seed, workers, allFeatures, crashRate, steps, ...options } = new Command("simulate")
    .option("--crashes <count>", "run episodes until this many crashes were injected", wholeNumber(1), 10_000)
    .option("--seed <seed>", "the first episode's seed; the others count up from it", wholeNumber(0), 1)
    .option("--workers <count>", "threads to share the episodes", wholeNumber(1), 1)
    .option("--all-features", "switch every feature on in every episode")
    .option("--crash-rate <chance>", "the chance of a crash at each boundary, in every episode", chance)
    .option("--steps <count>", "how many steps of traffic and faults an episode has (default: 60)", wholeNumber(0))
    .option("--replay <seed>", "print the history of one episode", wholeNumber(0))
    .parse()
    .opts();
  const episode = { features: allFeatures && ALL_FEATURES, crashRate, steps };
  const counters = new Int32Array(new SharedArrayBuffer(2 * Int32Array.BYTES_PER_ELEMENT));
  await (options.replay === undefined
    ? simulate({ crashes, firstSeed: seed, episode, counters }, workers)
    : replay(options.replay, episode));
} else {
  await work(workerData);
  // An episode that did not end may have left a real timer.
  process.exit();
}
