// The only thing that the judge reads from the gateway: the outcomes that a caller or an operator would be shown.
import * as Effect from "effect/Effect";
import { isWork } from "../src/domain/inbox/InboxRecord.js";
import { isSettled } from "../src/domain/intent/Intent.js";
import { viewOf } from "../src/domain/intent/IntentView.js";
import type { TestGateway } from "../src/testing/Gateway.js";
import { chatOf, wordsIn } from "./World.js";

export interface SendOutcome {
  /** Why not all of it was delivered. None if it is said to be sent. */
  readonly reason?: string;
  /** It is admitted that a part may be on the platform without a receipt. */
  readonly inDoubt: boolean;
  readonly held: boolean;
  readonly possibleDuplicate: boolean;
  /** The posts that its receipt names. */
  readonly posts: ReadonlyArray<string>;
}

export interface GatewayReport {
  /** By each word of the send. */
  readonly sends: ReadonlyMap<string, SendOutcome>;
  /** Why a message has no answer, by its id. */
  readonly unanswered: ReadonlyMap<string, string>;
  /** Chats in which something is held, and keeps its drafts until an operator acts. */
  readonly heldIn: ReadonlySet<string>;
  readonly unfinished: ReadonlyArray<string>;
}

export const readGatewayReport = (gateway: TestGateway): Effect.Effect<GatewayReport> =>
  Effect.zipWith(gateway.intents, gateway.inbox, (intents, inbox) => ({
    sends: new Map(
      intents.flatMap((intent) => {
        const { outcome, failure, held = false, receipt } = viewOf(intent);
        const sendOutcome: SendOutcome = {
          reason: outcome === "sent" ? undefined : failure?.message,
          inDoubt: outcome !== "sent" && failure?.certainty === "maybe_sent",
          held,
          possibleDuplicate: receipt?.possibleDuplicate === true,
          posts: receipt?.platformMessageIds ?? [],
        };
        return wordsIn(intent.message.body.text).map((word) => [word, sendOutcome] as const);
      }),
    ),
    unanswered: new Map(
      inbox.flatMap(({ status, key, reason }) =>
        reason && (status === "dead" || (status === "failed" && reason.includes("sending hook")))
          ? [[key, reason] as const]
          : [],
      ),
    ),
    heldIn: new Set(intents.flatMap(({ held, message }) => (held ? chatOf(message.target) : []))),
    unfinished: [...intents.filter((intent) => !isSettled(intent)), ...inbox.filter(isWork)].map(
      ({ id, status, conversation }) => `${id} is ${status} in ${conversation}`,
    ),
  }));
