import { expect } from "@effect/vitest";
import { onQa } from "../../services/harness.js";

onQa("a script can edit and delete a message that waits", { debounce: "5s" }, function* (w) {
  yield* w.say("tpyo", { id: "a" });
  yield* w.say("oops", { id: "b" });
  yield* w.say("typo", { id: "a", kind: "edit" });
  yield* w.say("", { id: "b", kind: "delete" });
  yield* w.wait();
  expect(w.heard()).toEqual(["typo"]);
});
