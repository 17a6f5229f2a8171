// Headless Chromium, found on PATH or named by CHROMIUM. Guard its tests with `it.runIf(hasBrowser)`.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { onTestFinished } from "vitest";
import { available } from "./required.js";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];
const onPath = (process.env.PATH ?? "").split(delimiter).flatMap((folder) => NAMES.map((name) => join(folder, name)));
const executablePath = process.env.CHROMIUM ?? onPath.find((path) => existsSync(path));

export const hasBrowser = available("Chromium", executablePath !== undefined);

export const launchBrowser = async () =>
  (await import("playwright-core")).chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });

/** A page in a browser that closes when the test ends. `errors` gathers what the page throws or logs as an error. */
export const openPage = async (url, options = {}) => {
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const page = await browser.newPage(options);
  const errors = [];
  page.on("pageerror", ({ message }) => errors.push(message));
  page.on("console", (entry) => entry.type() === "error" && errors.push(entry.text()));
  await page.goto(url);
  return { page, errors };
};

/** The serious and critical findings of axe, in both colour schemes, and whether the page scrolls sideways. */
export const accessibilityFindings = async (page) => {
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate((await import("axe-core")).default.source);
  const findings = [];
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
    for (const { id, impact, nodes } of violations) {
      if (impact === "serious" || impact === "critical") findings.push(`${colorScheme} ${id}: ${nodes[0].html}`);
    }
  }
  const overflows = await page.evaluate(() => document.documentElement.scrollWidth > innerWidth);
  return overflows ? [...findings, "The page scrolls sideways"] : findings;
};
