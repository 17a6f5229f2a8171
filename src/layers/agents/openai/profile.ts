// What has been learnt about a model and its server. It is stored, so that each lesson is paid for once.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { ValuesService } from "../../../services/ports/store/Values.js";
import { valueTable } from "../../../services/ports/store/ValueTable.js";
import { shortHash } from "../../../services/runtime/ShortHash.js";
import type { OpenAiConfig } from "../AgentConfig.js";

const ModelProfile = Schema.Struct({
  /**
   * `marked`: any reasoning is in a field or between tags, so text can be shown as it comes. `unopened`: text is
   * reasoning until a closing tag. Left out, nothing is known yet, and no text is shown before the answer is whole.
   */
  reasoning: Schema.optional(Schema.Literal("marked", "unopened")),
  tokenLimitName: Schema.optional(Schema.Literal("max_tokens", "max_completion_tokens")),
  /** Its prompt template has no system role. */
  foldsSystem: Schema.optional(Schema.Boolean),
});
export type ModelProfile = typeof ModelProfile.Type;

const Profiles = valueTable("model profile", ModelProfile);

export interface ProfileStore {
  readonly read: (values: ValuesService) => Effect.Effect<ModelProfile>;
  readonly learn: (values: ValuesService, lesson: ModelProfile) => Effect.Effect<void>;
}

/** A store that is down costs only the lesson: without it, the cautious way is taken. */
export const makeProfileStore = ({ baseUrl, model, reasoningEffort, body }: OpenAiConfig): ProfileStore => {
  // These options can turn a model's reasoning on, so each set of them is learnt by itself.
  const key = shortHash([baseUrl, model, reasoningEffort, body], 32);
  let known: ModelProfile = {};
  const load = (values: ValuesService): Effect.Effect<ModelProfile> =>
    Effect.map(
      Effect.orElseSucceed(Profiles.get(values, key), () => undefined),
      (stored) => (known = merged(known, stored ?? {})),
    );
  return {
    read: (values) => Effect.suspend(() => (known.reasoning ? Effect.succeed(known) : load(values))),
    learn: Effect.fnUntraced(function* (values, lesson) {
      if (JSON.stringify(merged(known, lesson)) === JSON.stringify(known)) return;
      yield* load(values);
      known = merged(known, lesson);
      yield* Effect.ignore(Profiles.set(values, key, known));
    }),
  };
};

/** A model that has once reasoned with no opening tag may do so again, whatever it did since. */
const merged = (old: ModelProfile, lesson: ModelProfile): ModelProfile =>
  old.reasoning === "unopened" ? { ...old, ...lesson, reasoning: "unopened" } : { ...old, ...lesson };
