import * as Schema from "effect/Schema";
import { Secret, Text, Url, withDefault } from "./Setting.js";

/** A server that turns voice messages into text. */
export const TranscribeSettings = Schema.Struct({
  baseUrl: Url,
  apiKey: Schema.optional(Secret),
  model: withDefault(Text, "whisper-1"),
  /** An ISO 639-1 code, such as `de`. Left out, the server detects it. */
  language: Schema.optional(Text),
});
export type TranscribeSettings = typeof TranscribeSettings.Type;
