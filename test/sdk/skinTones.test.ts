import * as Effect from "effect/Effect";
import { expect, it } from "vitest";
import { emojiName, emojiNamed } from "../../src/sdk/index.js";

it.each([
  ["👍", "slack", "+1"],
  ["👍🏻", "slack", "+1::skin-tone-2"],
  ["👋🏿", "slack", "wave::skin-tone-6"],
  ["👍🏼", "mattermost", "+1_medium_light_skin_tone"],
  ["🙏🏿", "mattermost", "pray_dark_skin_tone"],
])("%s on %s is %s, both ways", (emoji, platform, name) => {
  expect([Effect.runSync(emojiName(emoji, platform)), emojiNamed(name)]).toEqual([name, emoji]);
});
