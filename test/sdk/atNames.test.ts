import { expect, it } from "vitest";
import { breakAtNames } from "../../src/sdk/index.js";

// A bar stands for the zero-width space.
it.each([
  "ask @|alice/@|bob, or (@|carol)",
  "and/or/@|dave",
  "ada@example.org pays @ noon",
  "https://example.org/@ada and medium.com/tags/@ada",
  "http://localhost:8080/@ada, then @|ada",
])("only the names in %j are broken", (expected) => {
  expect(breakAtNames(expected.replaceAll("|", ""))).toBe(expected.replaceAll("|", "\u200b"));
});
