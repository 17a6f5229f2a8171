import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { expect, it } from "vitest";

const pathTo = (name) => fileURLToPath(new URL(name, import.meta.url));

it("the fields that channels read are in the types of their platforms' own packages", () => {
  const { status, stdout } = spawnSync(pathTo("../../node_modules/.bin/tsc"), ["-p", pathTo(".")], {
    encoding: "utf8",
  });
  expect([stdout, status]).toEqual(["", 0]);
}, 180_000);
