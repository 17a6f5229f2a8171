// A message that the platform has approved in advance. WhatsApp delivers nothing else outside its 24-hour window.
import * as Schema from "effect/Schema";
import { boundedList, boundedText } from "./Card.js";

const { optional } = Schema;
const Variable = Schema.Union(boundedText(1024), Schema.Finite);
const Link = Schema.String.pipe(Schema.pattern(/^https?:\/\/\S+$/, { message: () => "expected an http or https URL" }));

/** A list for {{1}}, {{2}} and so on, or by name for {{order_id}}. */
const Variables = Schema.Union(boundedList(Variable, 0, 100), Schema.Record({ key: Schema.String, value: Variable }));

export const MessageTemplate = Schema.Struct({
  name: boundedText(512),
  language: boundedText(20),
  variables: optional(Variables),
  header: optional(
    Schema.Struct({
      variables: optional(Variables),
      image: optional(Link),
      video: optional(Link),
      document: optional(Link),
    }).pipe(
      Schema.filter(
        (header) =>
          Object.values(header).filter(Boolean).length === 1 || "takes one of variables, image, video and document",
        { jsonSchema: {} },
      ),
    ),
  ),
  /** For the template's buttons that take a value. `index` counts all of its buttons from 0. */
  buttons: optional(
    boundedList(
      Schema.Struct({
        index: Schema.Int.pipe(Schema.between(0, 9)),
        type: Schema.Literal("url", "quick_reply", "copy_code"),
        value: boundedText(2000),
      }),
      0,
      10,
    ),
  ),
});
export type MessageTemplate = typeof MessageTemplate.Type;
