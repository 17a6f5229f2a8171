// Debian's tinyproxy and microsocks, on loopback, for the length of one test.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { eventually } from "./gatewayProcess.js";
import { freePort } from "./postgres.js";
import { available } from "./required.js";

export const hasTinyproxy = available("Debian's tinyproxy package", existsSync("/usr/bin/tinyproxy"));
export const hasMicrosocks = available("Debian's microsocks package", existsSync("/usr/bin/microsocks"));

const start = async (program, args, port) => {
  const child = spawn(program, args);
  onTestFinished(() => void child.kill("SIGKILL"));
  let log = "";
  for (const output of [child.stdout, child.stderr]) {
    output.on("data", (chunk) => {
      log += chunk;
    });
  }
  await eventually(() => {
    const probe = connect(port, "127.0.0.1");
    return once(probe, "connect").then(
      () => probe.destroy(),
      () => false,
    );
  });
  return { address: `127.0.0.1:${port}`, saw: (text) => eventually(() => log.includes(text)) };
};

/** `lines` are added to its config. */
export const startTinyproxy = async (...lines) => {
  const folder = mkdtempSync(join(tmpdir(), "waybill-proxy-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const port = await freePort();
  const config = join(folder, "tinyproxy.conf");
  writeFileSync(
    config,
    [`Port ${port}`, "Listen 127.0.0.1", "Timeout 60", "LogLevel Connect", ...lines, ""].join("\n"),
  );
  return start("/usr/bin/tinyproxy", ["-d", "-c", config], port);
};

export const startMicrosocks = async (user, password) => {
  const port = await freePort();
  return start("/usr/bin/microsocks", ["-i", "127.0.0.1", "-p", String(port), "-u", user, "-P", password], port);
};
