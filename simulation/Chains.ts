// Callers whose sends have fallbacks or an update key, and the rules that those must keep.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import type { DurableSendIntent } from "../src/domain/intent/Intent.js";
import { viewOf } from "../src/domain/intent/IntentView.js";
import type { SendRequest } from "../src/domain/intent/SendRequest.js";
import { notSent } from "../src/sdk/index.js";
import { Outbox } from "../src/services/outbound/Outbox.js";
import type { TestGateway } from "../src/testing/Gateway.js";
import type { SimulatedAccount } from "./Account.js";
import type { Platform, Post } from "./Platform.js";
import { ACCOUNT } from "./Traffic.js";
import { targetOf, type World } from "./World.js";

/** The bot has been removed from chats whose names start with this. */
export const KICKED = "kicked";
const STATUS_CHAT = "status";

interface AskedChain {
  readonly word: string;
  /** Each destination is a chat of its own. */
  readonly chats: ReadonlyArray<string>;
  /** A step can be passed over while it may still arrive. */
  readonly hasDeadline: boolean;
  readonly afterFaults: boolean;
  id?: string;
}

export interface Chains {
  /** A caller sends with fallbacks, or the next update of one message. It asks until it is answered. */
  readonly send: (gateway: TestGateway) => Effect.Effect<void>;
  readonly callersWaiting: () => number;
  readonly judge: (intents: ReadonlyArray<DurableSendIntent>) => void;
}

/** The platform, with the chats that refuse the bot. */
export const withKickedChats = (platform: Platform): Platform => ({
  ...platform,
  send: (part) =>
    part.target.id.startsWith(KICKED) ? notSent("permission", "The bot was removed") : platform.send(part),
});

/** A chain begins on the first account, and falls back to any of them. */
export const makeChains = (world: World, accounts: readonly [SimulatedAccount, ...Array<SimulatedAccount>]): Chains => {
  const { random, setup, note, violate } = world;
  const chains: Array<AskedChain> = [];
  const updates: Array<string> = [];
  const inOrder = Effect.unsafeMakeSemaphore(1).withPermits(1);
  let waiting = 0;

  const submit = Effect.fnUntraced(function* (gateway: TestGateway, request: SendRequest) {
    const ask = gateway
      .call(Effect.flatMap(Outbox, (outbox) => outbox.submit(request)))
      .pipe(Effect.sandbox, Effect.either);
    for (waiting++; ; yield* Effect.sleep(random.between(1, 2000))) {
      const answer = yield* ask;
      if (Either.isLeft(answer)) continue;
      waiting--;
      note(`${request.text} is accepted as ${answer.right.id}`);
      return answer.right.id;
    }
  });

  const sendChain = Effect.fnUntraced(function* (gateway: TestGateway) {
    const word = `chain${chains.length}`;
    const chats = Array.from(
      { length: random.between(2, 4) },
      (_, step) => `${random.happens(0.5) ? KICKED : "open"}-${word}-${step}`,
    );
    const afterMs = random.happens(0.5) ? random.between(200, 5000) : undefined;
    const expiresInMs = world.injectingFaults && random.happens(0.2) ? random.between(500, 8000) : undefined;
    const asked: AskedChain = {
      word,
      chats,
      hasDeadline: (afterMs ?? expiresInMs) !== undefined,
      afterFaults: !world.injectingFaults,
    };
    chains.push(asked);
    const fallback = chats.slice(1).map((to) => ({ account: random.oneOf(accounts).id, to, afterMs }));
    const request = { account: ACCOUNT, to: chats[0] ?? "", text: word, idempotencyKey: word, fallback, expiresInMs };
    asked.id = yield* submit(gateway, request);
  });

  const sendUpdate = Effect.fnUntraced(function* (gateway: TestGateway) {
    const text = `update${updates.length}`;
    updates.push(
      yield* submit(gateway, {
        account: ACCOUNT,
        to: targetOf(STATUS_CHAT),
        text,
        idempotencyKey: text,
        updateKey: "status",
      }),
    );
  }, inOrder);

  const shownIn = (chat: string): ReadonlyArray<Post> =>
    accounts
      .flatMap(({ platform }) => platform.posts)
      .filter((post) => post.chat === chat && !post.deleted && !post.draft);

  const judgeChain = (
    { word, chats, hasDeadline, afterFaults, id }: AskedChain,
    intents: ReadonlyArray<DurableSendIntent>,
  ): void => {
    const head = intents.find((intent) => intent.id === id);
    if (head === undefined) {
      violate("chain lost", `${word} was accepted, and is not stored`);
      return;
    }
    const { outcome, held, failure, chain } = viewOf(head);
    const steps = intents.filter(({ step }) => step?.of === id);
    const mayHaveArrived = steps.some((step) => step.doubt !== undefined);
    const reached = chats.filter((chat) => shownIn(chat).length > 0);
    for (const chat of reached) {
      if (new Set(shownIn(chat).map(({ key }) => key)).size > 1) violate("step started twice", `${word} in ${chat}`);
    }
    if (outcome === "sent" ? reached.length === 0 : reached.length > 0 && !mayHaveArrived) {
      violate("wrong chain outcome", `${word} is ${outcome}, and reached [${reached}]`);
    }
    if (outcome !== "sent" && (chain?.started !== chats.length || (!held && failure === undefined))) {
      violate("chain gave up", `${word} ended as ${outcome} after ${chain?.started} of ${chats.length} steps`);
    }
    // A deadline can pass while an account is still reconnecting, and only the last step has none.
    const waitedFor = hasDeadline ? chats.slice(-1) : chats;
    if (afterFaults && reached.length === 0 && waitedFor.some((chat) => !chat.startsWith(KICKED)))
      violate("chain lost", word);
    if (reached.length > 1 && !hasDeadline && !mayHaveArrived)
      violate("needless fallback", `${word} reached ${reached}`);
  };

  /** An update in doubt that is held can land at any time, so only the others promise an order. */
  const judgeUpdates = (intents: ReadonlyArray<DurableSendIntent>): void => {
    const own = intents.filter(({ id }) => updates.includes(id));
    const latest = `update${updates.length - 1}`;
    const shown = shownIn(STATUS_CHAT).map(({ text }) => text);
    const isSent = own.find(({ id }) => id === updates.at(-1))?.status === "sent";
    if (!isSent || own.some(({ doubt }) => doubt)) return;
    // A flagged duplicate of an earlier message may stand after it.
    const standing = own.some(({ possibleDuplicate }) => possibleDuplicate) ? shown : shown.slice(-1);
    if (!standing.includes(latest)) violate("stale update", `the chat shows ${shown}, and not ${latest}`);
    const mayRepeat =
      !setup.edits ||
      own.some(({ possibleDuplicate, trail }) => possibleDuplicate || trail.some(({ event }) => event === "replanned"));
    if (shown.length > 1 && !mayRepeat) violate("update posted anew", `the chat shows ${shown}`);
  };

  return {
    send: (gateway) => Effect.suspend(() => (random.happens(0.6) ? sendChain(gateway) : sendUpdate(gateway))),
    callersWaiting: () => waiting,
    judge: (intents) => {
      for (const chain of chains) judgeChain(chain, intents);
      judgeUpdates(intents);
    },
  };
};
