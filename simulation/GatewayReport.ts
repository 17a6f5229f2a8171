// The only thing that the judge reads from the gateway: the outcomes that a caller or an operator would be shown.
import { type InboxRecord, isWork } from "../src/domain/inbox/InboxRecord.js";
import { type DurableSendIntent, hasExpired, isSettled } from "../src/domain/intent/Intent.js";
import { viewOf } from "../src/domain/intent/IntentView.js";
import { chatOf, wordOfFile, wordsIn } from "./World.js";

type Intents = ReadonlyArray<DurableSendIntent>;
type Records = ReadonlyArray<InboxRecord>;

export interface SendOutcome {
  /** Why not all of it was delivered. None if it is said to be sent. */
  readonly reason?: string;
  /** It is admitted that a part may be on the platform without a receipt. */
  readonly inDoubt: boolean;
  readonly held: boolean;
  readonly expired: boolean;
  readonly possibleDuplicate: boolean;
  /** It was asked for with a card, mentions or `privateTo`. */
  readonly hasNoAnchor: boolean;
  /** The posts that its receipt names. */
  readonly posts: ReadonlyArray<string>;
}

export interface GatewayReport {
  /** By each word of the send. */
  readonly sends: ReadonlyMap<string, SendOutcome>;
  /** Why a message has no answer, by its id. */
  readonly unanswered: ReadonlyMap<string, string>;
  /** The messages and edits whose senders had no access. */
  readonly refused: ReadonlySet<string>;
  /** Chats in which something is held, and keeps its drafts until an operator acts. */
  readonly heldIn: ReadonlySet<string>;
}

export const unfinishedOf = (intents: Intents, inbox: Records): ReadonlyArray<string> =>
  [...intents.filter((intent) => !isSettled(intent)), ...inbox.filter(isWork)].map(
    ({ id, status, conversation }) => `${id} is ${status} in ${conversation}`,
  );

/** The failures that a bug in the sending hook, or in a read of the store, may cause. */
const INJECTED_DEFECT = /sending hook|could not be judged.*A bug in/;

/** Give it one account's records. */
export const reportOf = (intents: Intents, inbox: Records): GatewayReport => ({
  sends: new Map(
    intents.flatMap((intent) => {
      const { outcome, failure, held = false, receipt } = viewOf(intent);
      const { body, privateTo, attachments = [] } = intent.message;
      const sendOutcome: SendOutcome = {
        reason: outcome === "sent" ? undefined : failure?.message,
        inDoubt: outcome !== "sent" && failure?.certainty === "maybe_sent",
        held,
        expired: hasExpired(intent),
        possibleDuplicate: receipt?.possibleDuplicate === true,
        hasNoAnchor: Boolean(body.card || body.mentions || privateTo),
        posts: receipt?.platformMessageIds ?? [],
      };
      return [...wordsIn(body.text), ...attachments.map(wordOfFile)].map((word) => [word, sendOutcome] as const);
    }),
  ),
  unanswered: new Map(
    inbox.flatMap(({ status, key, reason }) =>
      reason && (status === "dead" || INJECTED_DEFECT.test(reason)) ? [[key, reason] as const] : [],
    ),
  ),
  refused: new Set(
    inbox.flatMap(({ key, reason }) => (/(access_revoked|sender_not_allowed)$/.test(reason ?? "") ? key : [])),
  ),
  heldIn: new Set(intents.flatMap(({ held, message }) => (held ? chatOf(message.target) : []))),
});
