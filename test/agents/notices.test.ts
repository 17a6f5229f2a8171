import { readFileSync } from "node:fs";
import { expect, it } from "@effect/vitest";
import * as Schema from "effect/Schema";
import { DEFAULT_NOTICES, Notices } from "../../src/domain/settings/Notices.js";
import { withAgent } from "./world.js";

withAgent(
  "an account replaces notices, and a value is never read as a placeholder",
  { notices: { stopped: "Halt.", chosenBy: "{choice}, sagt {name}" } },
  function* (w) {
    w.agent = async (turn) => void (await turn.ask({ text: "Was?", choices: ["{name}"] }));
    for (const text of ["hi", "1", "/stop"]) yield* w.say(text);
    expect(w.room.texts()).toEqual(["Was?\n\n{name}, sagt you", "Halt."]);
  },
);

withAgent(
  "an approval that is decided in a turn of its own uses the account's notices",
  { notices: { approve: "Ja", deny: "Nein", notOpen: "Vorbei.", severalOpen: "Welche? {codes}" } },
  function* (w) {
    w.agent = ({ text }) => ({ type: "approval", id: text, text });
    for (const text of ["/approve", "a", "b", "/approve"]) yield* w.say(text, { sender: "owner" });
    expect(w.room.texts()).toEqual(["Vorbei.", "a", "b", expect.stringMatching(/^Welche\? \w+, \w+$/)]);
    expect(w.room.visible()[1].buttons.map(({ label }) => label)).toEqual(["Ja", "Nein"]);
  },
);

it("a placeholder that a notice does not have is refused", () =>
  expect(() => Schema.decodeSync(Notices)({ pairing: "Code: {cod}" })).toThrow("{cod} is not a placeholder"));

it("the manual lists every notice", () => {
  const page = readFileSync("docs/notices.md", "utf8");
  for (const [key, text] of Object.entries(DEFAULT_NOTICES)) expect(page).toContain(`| \`${key}\` | \`${text}\` |`);
});
