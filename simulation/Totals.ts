// Adds up the episodes of a run.
import type { Episode } from "./Episode.js";

export type Report = Pick<Episode, "seed" | "violations"> & Partial<Omit<Episode, "history">>;

const COUNTS = ["crashes", "defects", "asked", "delivered", "flaggedDuplicates", "endedWithReason"] as const;

export interface RunTotals {
  readonly add: (report: Report) => void;
  readonly crashes: () => number;
  readonly failedSeeds: ReadonlyArray<number>;
  /** One line. */
  readonly progress: () => string;
  /** That line, where the crashes landed, and the seeds that broke a rule. */
  readonly summary: () => string;
}

export const makeRunTotals = (): RunTotals => {
  const total = { crashes: 0, defects: 0, asked: 0, delivered: 0, flaggedDuplicates: 0, endedWithReason: 0 };
  const sites = new Map<string, number>();
  const failedSeeds: Array<number> = [];
  let episodes = 0;

  const progress = (): string => {
    const { user, system } = process.cpuUsage();
    const cost = total.crashes > 0 ? `, ${((user + system) / 1000 / total.crashes).toFixed(2)} ms of CPU a crash` : "";
    return (
      `${total.crashes} crashes and ${total.defects} defects in ${episodes} episodes, ${failedSeeds.length} with a violation. ` +
      `${total.asked} messages: ${total.delivered} delivered (${total.flaggedDuplicates} with a flagged duplicate), ` +
      `${total.endedWithReason} ended with a reason. ${Math.round(process.uptime())} s${cost}.`
    );
  };
  const siteLine = ([site, count]: readonly [string, number]): string =>
    `${String(count).padStart(9)} ${((100 * count) / total.crashes).toFixed(1).padStart(5)}%  ${site}`;

  return {
    failedSeeds,
    progress,
    crashes: () => total.crashes,
    add: (report) => {
      episodes++;
      for (const key of COUNTS) total[key] += report[key] ?? 0;
      for (const [site, count] of report.crashSites ?? []) sites.set(site, (sites.get(site) ?? 0) + count);
      if (report.violations.length > 0) failedSeeds.push(report.seed);
    },
    summary: () =>
      [
        ...[...sites].sort((a, b) => b[1] - a[1]).map(siteLine),
        progress(),
        ...(failedSeeds.length > 0 ? [`Seeds with a violation: ${failedSeeds.join(" ")}`] : []),
      ].join("\n"),
  };
};
