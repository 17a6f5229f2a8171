import { mkdtempSync, rmSync } from "node:fs";
import { cpus, loadavg, tmpdir } from "node:os";
import { join } from "node:path";

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Keeps `atOnce` callers busy until `done(count, seconds)`, each starting its next job as its last one ends. */
export const closedLoop = async (atOnce, job, done) => {
  const [start, cpu] = [performance.now(), process.cpuUsage()];
  const seconds = () => (performance.now() - start) / 1000;
  let count = 0;
  await Promise.all(
    Array.from({ length: atOnce }, async (_, caller) => {
      while (!done(count, seconds())) await job(caller, count++);
    }),
  );
  const { user, system } = process.cpuUsage(cpu);
  return { count, perSecond: count / seconds(), cpuMicros: (user + system) / count };
};

/** Warms up with at least 1,000 jobs and three seconds, and then measures. */
export const throughput = async (atOnce, job, seconds, onWarm = () => {}) => {
  await closedLoop(atOnce, job, (count, elapsed) => count >= 1000 && elapsed >= 3);
  onWarm();
  return closedLoop(atOnce, job, (_, elapsed) => elapsed >= seconds);
};

export const timed = async (work) => {
  const start = performance.now();
  await work();
  return performance.now() - start;
};

/** Set TMPDIR to measure another disk. */
export const inFreshFolder = async (work) => {
  const folder = mkdtempSync(join(tmpdir(), "waybill-bench-"));
  try {
    return await work(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
};

export const figure = (value) =>
  typeof value === "number" ? value.toLocaleString("en", { maximumSignificantDigits: 3 }) : value;

export const printRow = (...cells) => console.log(`| ${cells.map(figure).join(" | ")} |`);

export const printHeadings = (...headings) => {
  console.log();
  printRow(...headings);
  printRow(...headings.map(() => "---"));
};

export const printMachine = () =>
  console.log(`Node ${process.version}, ${cpus().length} ${process.arch} cores, load ${figure(loadavg()[0])}`);

/** A bar that is missed sets the exit code to 1. */
export const verdict = (met) => {
  if (!met) process.exitCode = 1;
  return met ? "met" : "MISSED";
};
