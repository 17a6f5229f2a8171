// A Postgres on loopback that reports the work it has done.
import { readdirSync, readFileSync } from "node:fs";
import { tsImport } from "tsx/esm/api";

export const { freePort, hasPostgres, query, startPostgres } = await tsImport(
  "../../test/support/postgres.ts",
  import.meta.url,
);

/** The fields after the command's name, or none if the process has ended. */
const statOf = (pid) => {
  try {
    return readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  } catch {
    return [];
  }
};

/** The CPU time of a process's children that have ended, to the nearest 10 ms. */
export const endedChildrenCpuMs = (pid) => {
  const fields = statOf(pid);
  return (Number(fields[13]) + Number(fields[14])) * 10;
};

const runningCpuMs = (pid) => {
  try {
    return Number.parseInt(readFileSync(`/proc/${pid}/schedstat`, "utf8"), 10) / 1e6;
  } catch {
    return 0;
  }
};

/** Gives `work` a server with `cpuMs()`, which covers all of its processes, and with pg_stat_statements. */
export const withPostgres = async (work) => {
  const postgres = await startPostgres();
  try {
    await query(postgres.url, "ALTER SYSTEM SET shared_preload_libraries = pg_stat_statements");
    await postgres.stop();
    await postgres.start();
    await query(postgres.url, "CREATE EXTENSION pg_stat_statements");
    const [{ pid }] = await query(postgres.url, "SELECT split_part(pg_read_file('postmaster.pid'), E'\\n', 1) AS pid");
    const cpuMs = () =>
      readdirSync("/proc")
        .filter((name) => /^\d+$/.test(name) && statOf(name)[1] === pid)
        .reduce((sum, child) => sum + runningCpuMs(child), endedChildrenCpuMs(pid));
    return await work({ ...postgres, cpuMs });
  } finally {
    await postgres.remove();
  }
};
