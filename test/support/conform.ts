import { describe, it } from "@effect/vitest";
import { type ConformanceSubject, conformanceSuite } from "../../src/testing/index.js";

/** Declares the conformance suite for one channel, or one mode of it. */
export const conform = (title: string, subject: ConformanceSubject) =>
  describe(`${title} conforms`, async () => {
    for (const { name, run } of await conformanceSuite(subject)) it(name, run);
  });

/** A submission's values for a `RenderedForm`, from what a person enters under each label. */
export const enteredIn = ({ fields }, entries) =>
  Object.fromEntries(
    fields.map(({ id, label, options }) => [
      id,
      options?.find((option) => option.label === entries[label]).key ?? entries[label],
    ]),
  );
