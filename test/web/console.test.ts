// The console in Chromium. Its suites share one browser and one gateway, so they run from this one file.
import { describe, expect, it } from "vitest";
import { OPERATIONS } from "../../src/layers/http/v1/Operations.js";
import { ENDPOINTS } from "../../web/console/lib/endpoints.js";
import { hasBrowser } from "../support/browser.js";
import { actions } from "./console/actions.js";
import { pages } from "./console/pages.js";
import { truth } from "./console/truth.js";
import { useWorld } from "./console/world.js";

it("the console's table of endpoints agrees with the API", () => {
  for (const [name, line] of Object.entries(ENDPOINTS)) {
    const { method, path } = OPERATIONS[name].endpoint;
    expect(line.replace(" ", " /v1"), name).toBe(`${method} ${path}`);
  }
});

describe.runIf(hasBrowser)("the console", () => {
  const world = useWorld();
  describe("shows the truth", () => truth(world));
  describe("does what was asked", () => actions(world));
  describe("page by page", () => pages(world));
});
