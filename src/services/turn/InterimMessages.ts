// What an agent sends before its answer: blocks, files and approval requests. A rerun of the turn repeats none of them.

import * as Effect from "effect/Effect";
import type { SentMessage } from "../../domain/inbox/InboxRecord.js";
import type { InvalidMessage, ReplyPayload } from "../../domain/intent/SendRequest.js";
import type { Account } from "../account/Account.js";
import { attachmentHash } from "../outbound/Attachments.js";
import type { Turn } from "../ports/Agent.js";
import type { Conflict } from "../ports/store/StoreError.js";
import { hasContentBesidesText } from "./AgentEvents.js";
import { openApproval } from "./Approvals.js";
import type { ClaimedTurn } from "./TurnContext.js";
import type { InterimMessage, TurnWriter } from "./TurnWriter.js";

type Sent<A = void> = Effect.Effect<A, Conflict | InvalidMessage>;

export interface InterimMessages {
  readonly send: (payload: ReplyPayload) => Sent;
  readonly askApproval: (id: string, text: string) => Sent;
  /** A notice of Waybill's own, once for each `mark`. It stays out of the transcript. */
  readonly tell: (text: string, mark: string) => Sent;
  /** The answer without the text and files that have been sent already, or nothing if that is all of it. */
  readonly remainderOf: (answer: ReplyPayload) => Sent<ReplyPayload | undefined>;
}

export const makeInterimMessages = (
  { record }: ClaimedTurn,
  turn: Turn,
  agent: string,
  writer: TurnWriter,
  { settings, clockWatch }: Pick<Account, "settings" | "clockWatch">,
): InterimMessages => {
  const fromEarlierRuns = [...(record.said ?? [])];

  /** Each message of an earlier run matches once, so an agent may still say the same thing twice. */
  const takeRepeat = ({ text, mark }: SentMessage): boolean => {
    const index = fromEarlierRuns.findIndex((earlier) => earlier.text === text && earlier.mark === mark);
    return index !== -1 && fromEarlierRuns.splice(index, 1).length > 0;
  };

  const sendOnce = (message: Omit<InterimMessage, "sent">, mark?: string): Sent => {
    const sent = { text: message.payload.text?.trim() ?? "", mark };
    return turn.observeOnly || takeRepeat(sent) ? Effect.void : writer.send({ ...message, sent });
  };

  return {
    send: (payload) => {
      const file = payload.attachments?.[0];
      if (file === undefined) return sendOnce({ payload, replacesDrafts: true });
      return Effect.flatMap(attachmentHash(file), (hash) => sendOnce({ payload }, hash));
    },
    tell: (text, mark) =>
      writer.sent().some((earlier) => earlier.mark === mark)
        ? Effect.void
        : writer.send({ payload: { text, format: "plain" }, replacesDrafts: true, sent: { text: "", mark } }),
    askApproval: (id, text) => {
      const { code, prompt, change } = openApproval(settings, turn, { id, agent }, text, clockWatch);
      // Some platforms limit messages that are not replies, so the request keeps the message's reply token.
      const relation = { kind: "system", reason: "approval", context: record.message.replyContext } as const;
      return sendOnce({ payload: { ...prompt, relation }, replacesDrafts: true, inSameCommit: [change] }, code);
    },
    remainderOf: (answer) => {
      const sent = writer.sent();
      const isNew = (hash: string): boolean => !sent.some(({ mark }) => mark === hash);
      const blocks = sent.filter(({ mark }) => mark === undefined).map(({ text }) => text);
      const whole = answer.text?.trim();
      const repeated =
        !(answer.buttons?.length || answer.card || answer.form) &&
        (whole === blocks.at(-1) || whole === blocks.join("\n\n") || takeRepeat({ text: whole ?? "" }));
      const text = repeated ? undefined : answer.text;
      return Effect.map(
        Effect.filter(answer.attachments ?? [], (file) => Effect.map(attachmentHash(file), isNew)),
        (attachments) =>
          text || hasContentBesidesText({ ...answer, attachments }) ? { ...answer, text, attachments } : undefined,
      );
    },
  };
};
