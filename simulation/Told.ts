// All that the judge learns from the gateway itself: how it would tell a caller or an operator that something ended.
import * as Effect from "effect/Effect";
import { isWork } from "../src/domain/inbox/InboxRecord.js";
import { isSettled } from "../src/domain/intent/Intent.js";
import { viewOf } from "../src/domain/intent/IntentView.js";
import type { TestGateway } from "../src/testing/Gateway.js";
import { chatOf, wordsIn } from "./World.js";

export interface Ending {
  /** Why not all of it was delivered. None if it is said to be sent. */
  readonly reason?: string;
  /** It is admitted that a part may be on the platform without a receipt. */
  readonly inDoubt: boolean;
  readonly held: boolean;
  readonly possibleDuplicate: boolean;
  /** The posts that its receipt names. */
  readonly posts: ReadonlyArray<string>;
}

export interface Told {
  /** By each word of the send. */
  readonly sends: ReadonlyMap<string, Ending>;
  /** Why a message has no answer, by its id. */
  readonly unanswered: ReadonlyMap<string, string>;
  /** Chats in which something is held, and keeps its drafts until an operator acts. */
  readonly heldIn: ReadonlySet<string>;
  readonly unfinished: ReadonlyArray<string>;
}

export const askGateway = (gateway: TestGateway): Effect.Effect<Told> =>
  Effect.zipWith(gateway.intents, gateway.inbox, (intents, inbox) => ({
    sends: new Map(
      intents.flatMap((intent) => {
        const { outcome, failure, held = false, receipt } = viewOf(intent);
        const ending: Ending = {
          reason: outcome === "sent" ? undefined : failure?.message,
          inDoubt: outcome !== "sent" && failure?.certainty === "maybe_sent",
          held,
          possibleDuplicate: receipt?.possibleDuplicate === true,
          posts: receipt?.platformMessageIds ?? [],
        };
        return wordsIn(intent.message.body.text).map((word) => [word, ending] as const);
      }),
    ),
    unanswered: new Map(
      inbox.flatMap(({ status, key, reason }) => (status === "dead" && reason ? [[key, reason] as const] : [])),
    ),
    heldIn: new Set(intents.flatMap(({ held, message }) => (held ? chatOf(message.target) : []))),
    unfinished: [...intents.filter((intent) => !isSettled(intent)), ...inbox.filter(isWork)].map(
      ({ id, status, conversation }) => `${id} is ${status} in ${conversation}`,
    ),
  }));
