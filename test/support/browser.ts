// Headless Chromium, found on PATH or named by CHROMIUM. AdapterCalls its tests with `it.runIf(hasBrowser)`.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { onTestFinished } from "vitest";
import { available } from "./required.js";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];
const onPath = (process.env.PATH ?? "").split(delimiter).flatMap((folder) => NAMES.map((name) => join(folder, name)));
const executablePath = process.env.CHROMIUM ?? onPath.find((path) => existsSync(path));

export const hasBrowser = available("Chromium", executablePath !== undefined);

/** A page in a browser that closes when the test ends. `errors` gathers what the page throws or logs as an error. */
export const openPage = async (url, options = {}) => {
  const { chromium } = await import("playwright-core");
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  onTestFinished(() => browser.close());
  const page = await browser.newPage(options);
  const errors = [];
  page.on("pageerror", ({ message }) => errors.push(message));
  page.on("console", (entry) => entry.type() === "error" && errors.push(entry.text()));
  await page.goto(url);
  return { page, errors };
};
