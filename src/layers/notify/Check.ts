// Checks a notify endpoint when the config is read. Loaded only by a gateway that has one.
import type { NotifySettings } from "../../domain/settings/NotifySettings.js";
import { templateProblem } from "./Template.js";

const ONLY_FOR = { template: "json", updateKey: "json", remindAfter: "alertmanager" } as const;

/** Gives the key that is wrong, and what is wrong with it. */
export const endpointProblem = (settings: NotifySettings): readonly [key: string, problem: string] | undefined => {
  const { account, to = [], targets = [], format } = settings;
  if (account === undefined && (to.length > 0 || targets.length === 0))
    return ["account", "is required, or else `targets`"];
  if (account !== undefined && to.length === 0) return ["to", "is required with `account`"];
  const stray = (["threadId", "mentions", "fallback"] as const).find((key) => settings[key] !== undefined);
  if (stray && account === undefined) return [stray, "goes with `account` and `to`. Give it in each of `targets`"];
  for (const key of ["template", "updateKey", "remindAfter"] as const) {
    const value = settings[key];
    if (value !== undefined && format !== ONLY_FOR[key]) return [key, `is only for the format ${ONLY_FOR[key]}`];
    const problem = typeof value === "string" ? templateProblem(value) : undefined;
    if (problem) return [key, problem];
  }
  return undefined;
};
