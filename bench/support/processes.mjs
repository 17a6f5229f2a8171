import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const EXECUTABLE = fileURLToPath(new URL("../../dist/main.js", import.meta.url));
export const API_TOKEN = "bench-token";

export const subject = (name) => fileURLToPath(new URL(`../subjects/${name}.mjs`, import.meta.url));

/** Runs a script to its end, and reads its last line as JSON. */
export const resultOf = async (script, options, node = process.execPath) => {
  const { stdout } = await promisify(execFile)(node, [script, JSON.stringify(options)]);
  return JSON.parse(stdout.trim().split("\n").at(-1));
};

/** Starts a server whose first line of output is JSON with its `url`, and stops it after `work`. Linux only. */
export const withServer = async (args, work) => {
  const startedAt = performance.now();
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(child, "exit");
  try {
    const died = exited.then(() => Promise.reject(new Error(`${args[0]} ended before it was ready`)));
    const [line] = await Promise.race([once(child.stdout, "data"), died]);
    const readyAt = performance.now();
    const about = (file) => readFileSync(`/proc/${child.pid}/${file}`, "utf8");
    const megabytes = (field) => Number(new RegExp(`${field}:\\s*(\\d+)`).exec(about("status"))[1]) / 1024;
    return await work({
      ...JSON.parse(line),
      readyAt,
      startMs: readyAt - startedAt,
      memoryMb: () => megabytes("VmRSS"),
      peakMemoryMb: () => megabytes("VmHWM"),
      bytesWritten: () => Number(/wchar: (\d+)/.exec(about("io"))[1]),
      cpuMs: () => {
        const fields = about("stat").split(") ")[1].split(" ");
        return (Number(fields[11]) + Number(fields[12])) * 10;
      },
    });
  } finally {
    child.kill("SIGTERM");
    await exited;
  }
};

export const writeConfig = (folder, config) => {
  const file = join(folder, "waybill.json");
  writeFileSync(file, JSON.stringify({ http: { port: 0, token: API_TOKEN }, log: { level: "warn" }, ...config }));
  return file;
};

/** Flags in BENCH_NODE_FLAGS, such as --cpu-prof, go to the gateway's Node. */
export const withWaybill = (folder, config, work, nodeFlags = []) =>
  withServer(
    [
      ...(process.env.BENCH_NODE_FLAGS?.split(" ") ?? []),
      ...nodeFlags,
      EXECUTABLE,
      "start",
      "--json",
      "--config",
      writeConfig(folder, config),
    ],
    work,
  );
