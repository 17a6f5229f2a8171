import * as Schema from "effect/Schema";
import { Flag, Text } from "./Setting.js";

/** Discord and Telegram take 100 commands, and the built-in ones count. */
const MAX_COMMANDS = 90;
const NAME = /^[a-z][a-z0-9_-]{0,31}$/;
const RESERVED = ["new", "stop", "approve", "deny"];

const Description = Text.pipe(Schema.maxLength(100, { message: () => "is longer than 100 characters" }));

const nameProblem = (name: string, names: ReadonlyArray<string>): string | undefined => {
  if (!NAME.test(name)) return "must be a lower-case letter, then up to 31 letters, digits, _ or -, with no slash";
  if (RESERVED.includes(name)) return "is a built-in command";
  const twin = name.replaceAll("-", "_");
  return twin !== name && names.includes(twin) ? `is the same command as ${twin}` : undefined;
};

/** By name: a description, or a description and whether only the person who used the command sees its answers. */
export const CommandSettings = Schema.Record({
  key: Schema.String,
  value: Schema.Union(Description, Schema.Struct({ description: Description, private: Schema.optional(Flag) })),
}).pipe(
  Schema.filter(
    (commands) => {
      const names = Object.keys(commands);
      if (names.length > MAX_COMMANDS) return `has more than ${MAX_COMMANDS} commands`;
      return names.flatMap((name) => {
        const message = nameProblem(name, names);
        return message === undefined ? [] : { path: [name], message };
      });
    },
    { jsonSchema: {} },
  ),
);
