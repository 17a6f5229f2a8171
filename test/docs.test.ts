import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { EXECUTABLE } from "./support/gatewayProcess.js";

const root = join(import.meta.dirname, "..");
const read = (page) => readFileSync(join(root, page), "utf8");
const inDocs = readdirSync(join(root, "docs"), { recursive: true }).map((name) => join("docs", name));
const pages = ["README.md", "CHANGELOG.md", "examples/README.md", ...inDocs].filter((page) => page.endsWith(".md"));

const anchorsOf = (page) =>
  Array.from(read(page).matchAll(/^#+ (.*)$/gm), ([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

it("the tables of channels are those that their declarations give", () => {
  const tables = execFileSync(process.execPath, [EXECUTABLE, "channels", "--markdown"]).toString().split("\n\n");
  expect(tables).toHaveLength(2);
  for (const table of tables) expect(read("docs/channels.md")).toContain(table);
});

it("every link between pages leads somewhere", () => {
  const broken = pages.flatMap((page) =>
    Array.from(
      read(page)
        .replace(/```.*?```|`[^`\n]*`/gs, "")
        .matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g),
    )
      .filter(([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return !existsSync(join(root, target)) || (anchor && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});
