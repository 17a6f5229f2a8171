// Each field of `Content` that has no flag of its own gets one that takes JSON, such as `--buttons`.
import { type CommandUnknownOpts, InvalidArgumentError, Option } from "@commander-js/extra-typings";
import * as Either from "effect/Either";
import type * as Schema from "effect/Schema";
import * as SchemaAST from "effect/SchemaAST";
import * as Struct from "effect/Struct";
import { Content } from "../domain/message/Content.js";

const JsonFields = Content.omit("text", "format", "attachments", "silent");

/** Not checked yet: the operation does that. */
export type ContentOptions = typeof JsonFields.Type;

export const parseJson = (text: string): unknown =>
  Either.getOrThrowWith(
    Either.try(() => JSON.parse(text)),
    () => new InvalidArgumentError("It must be JSON."),
  );

/** Adds the flags for those of the fields that the operation's input has. */
export const withContentOptions = <Command extends CommandUnknownOpts>(
  command: Command,
  input: { readonly fields: Schema.Struct.Fields },
): Command => {
  for (const { name, annotations } of SchemaAST.getPropertySignatures(JsonFields.ast)) {
    if (!(name in input.fields)) continue;
    const flag = String(name).replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
    const description = String(annotations[SchemaAST.DescriptionAnnotationId] ?? flag);
    if (name === "privateTo") {
      command.addOption(new Option(`--${flag} <id>`, "the sender id of the only person who may see it"));
      continue;
    }
    const help = `${description.replace(/^./, (letter) => letter.toLowerCase())}, in JSON as the API takes it`;
    command.addOption(new Option(`--${flag} <json>`, help).argParser(parseJson));
  }
  return command;
};

export const contentIn = (options: ContentOptions): ContentOptions =>
  Struct.pick(options, ...Struct.keys(JsonFields.fields));
