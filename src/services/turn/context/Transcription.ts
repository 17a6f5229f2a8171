// Adds the words of voice notes to a turn's messages, so that every kind of agent can read them.
import * as Effect from "effect/Effect";
import { isOnlyForwarded } from "../../../domain/inbox/Forwards.js";
import { agentTextOf, forwardsOf, type InboundMessage } from "../../../domain/inbox/Inbound.js";
import type { MessageAttachment, MessageQuote } from "../../../domain/message/Message.js";
import type { Account } from "../../account/Account.js";
import type { ValuesService } from "../../ports/store/Values.js";
import { clearProblem, reportProblem } from "../../runtime/ReportedProblems.js";
import type { TurnFiles } from "../media/TurnFiles.js";

const PROBLEM_LASTS_MS = 60 * 60_000;
const FAILED = "[A voice message could not be transcribed. Tell the sender that it was not heard.]";
const SILENT = "[A voice message in which no words were heard]";

export const isRecording = ({ kind }: MessageAttachment): boolean => kind === "voice" || kind === "audio";

/** A failure costs only that recording's words: the agent is told, and so is the operator. */
export const transcribeMessage = Effect.fnUntraced(function* (
  { account, values }: { readonly account: Account; readonly values: ValuesService },
  files: TurnFiles,
  message: InboundMessage,
): Effect.fn.Return<InboundMessage> {
  const { transcriber } = account.runtimeConfig();
  if (transcriber === undefined) return message;
  const subject = { kind: "transcription", account: account.id };

  const wordsOf = (recording: MessageAttachment): Effect.Effect<string> =>
    Effect.matchEffect(transcriber(files.mediaOf(recording)), {
      onSuccess: (words) => Effect.as(clearProblem(values, subject), words ? `[Voice message] ${words}` : SILENT),
      onFailure: ({ message: cause }) => {
        const summary = "could not transcribe a voice message";
        const finding = { ...subject, summary, cause, remedy: "Check the server and keys under `transcribe`." };
        return Effect.logWarning(`A voice message could not be transcribed: ${cause}`).pipe(
          Effect.zipRight(reportProblem(values, { ...finding, at: account.now() }, PROBLEM_LASTS_MS)),
          Effect.as(FAILED),
        );
      },
    });

  const withWords = (text: string, attachments: ReadonlyArray<MessageAttachment> = []): Effect.Effect<string> =>
    Effect.map(Effect.forEach(attachments.filter(isRecording), wordsOf), (words) =>
      [text, ...words].filter(Boolean).join("\n"),
    );

  const inQuote = (quote: MessageQuote): Effect.Effect<MessageQuote> =>
    Effect.map(withWords(quote.text, quote.attachments), (text) => ({ ...quote, text }));

  return {
    ...message,
    textForAgent: isOnlyForwarded(message) ? undefined : yield* withWords(agentTextOf(message), message.attachments),
    quote: message.quote && (yield* inQuote(message.quote)),
    forwarded: undefined,
    forwards: yield* Effect.forEach(forwardsOf(message), inQuote),
  };
});
