// Speech to text, on any server with OpenAI's /audio/transcriptions.
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import mime from "mime";
import type { TranscribeSettings } from "../../domain/settings/TranscribeSettings.js";
import { AgentError } from "../../domain/turn/AgentEvent.js";
import type { Transcriber } from "../../services/ports/Transcriber.js";
import type { HttpResponse, HttpService } from "../../services/ports/transport/Http.js";

/** OpenAI's limit. */
const MAX_BYTES = 25 * 1024 * 1024;
const TIMEOUT_MS = 60_000;
const RETRIES = Schedule.intersect(Schedule.exponential("500 millis"), Schedule.recurs(2));

/** OpenAI goes by the file's extension, and does not know the ones that these types are registered with. */
const EXTENSIONS: Readonly<Record<string, string>> = { "audio/mpeg": "mp3", "audio/ogg": "ogg", "audio/webm": "webm" };

const HINTS: Readonly<Record<number, string>> = {
  400: "check transcribe.model, and that the server takes this audio format",
  401: "check transcribe.apiKey",
  403: "check transcribe.apiKey",
  404: "check transcribe.model, and transcribe.baseUrl, which usually ends in /v1",
};

const decodeAnswer = Schema.decode(Schema.parseJson(Schema.Struct({ text: Schema.String })));
const failure = (message: string): AgentError => new AgentError({ message });
const isBusy = (status: number): boolean => status === 429 || status >= 500;

export const openAiTranscriber = (settings: TranscribeSettings, http: HttpService): Transcriber => {
  const url = new URL(settings.baseUrl);
  url.pathname = url.pathname.replace(/(?:\/audio\/transcriptions)?\/?$/, "/audio/transcriptions");
  const headers = settings.apiKey && { authorization: `Bearer ${Redacted.value(settings.apiKey)}` };
  const tooLarge = failure("The recording is larger than 25 MB");

  return Effect.fnUntraced(function* (recording): Effect.fn.Return<string, AgentError> {
    if ((recording.size ?? 0) > MAX_BYTES) return yield* tooLarge;
    const bytes = yield* recording.content;
    if (bytes.length > MAX_BYTES) return yield* tooLarge;
    const [type = ""] = (recording.mimeType ?? "audio/ogg").split(";");
    const multipart = new FormData();
    multipart.set("model", settings.model);
    if (settings.language) multipart.set("language", settings.language);
    multipart.set("file", new Blob([bytes], { type }), `voice.${EXTENSIONS[type] ?? mime.getExtension(type) ?? "ogg"}`);

    const { status, body } = yield* http
      .request({ method: "POST", url: url.href, headers, body: { multipart }, timeoutMs: TIMEOUT_MS })
      .pipe(
        Effect.retry({ schedule: RETRIES, while: ({ certainty }) => certainty === "not_sent" }),
        Effect.repeat({
          schedule: Schedule.zipRight(RETRIES, Schedule.identity<HttpResponse>()),
          while: (answer) => isBusy(answer.status),
        }),
        Effect.mapError(({ message }) => failure(message)),
      );
    // The server's own words may quote the key, so only its status is repeated.
    if (status >= 300)
      return yield* failure([`${url.host} answered ${status}`, HINTS[status]].filter(Boolean).join(": "));
    const answer = yield* Effect.orElseFail(decodeAnswer(body.toString()), () =>
      failure(`${url.host} did not answer with JSON that has a text`),
    );
    return answer.text.trim();
  });
};
