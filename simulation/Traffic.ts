// The people who write, the agent that answers them, and the callers that send.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Stream from "effect/Stream";
import { AgentError, type AgentEvent } from "../src/domain/turn/AgentEvent.js";
import { Outbox } from "../src/services/outbound/Outbox.js";
import type { AgentService } from "../src/services/ports/Agent.js";
import { GatewayDown, type TestGateway } from "../src/testing/Gateway.js";
import type { Feed } from "./Channel.js";
import { type Defects, InjectedDefect } from "./Defects.js";
import { type Chat, type ExpectedMessage, targetOf, type World } from "./World.js";

export const ACCOUNT = "bot";
export const RAW_ERROR = "a raw error";

interface Step {
  readonly waitMs: number;
  readonly event: AgentEvent | AgentError | InjectedDefect;
  readonly offers?: ExpectedMessage;
}

export interface Traffic {
  readonly agent: AgentService;
  /** A person writes, and sometimes a stranger. */
  readonly write: (chat: Chat) => void;
  /** A caller sends. One that has an idempotency key asks until it is answered. */
  readonly send: (gateway: TestGateway, chat: Chat) => Effect.Effect<void>;
  /** A caller and a person each offer a value that cannot be stored, in a chat of their own. */
  readonly offerUnstorable: (gateway: TestGateway) => Effect.Effect<void>;
  /** The chats in which a caller is still waiting. */
  readonly waitingIn: () => ReadonlyArray<Chat>;
}

/** Paragraphs of eight words. */
const spaced = (words: ReadonlyArray<string>): ReadonlyArray<string> =>
  words.map((word, index) => (index === 0 ? word : `${index % 8 === 0 ? "\n\n" : " "}${word}`));

export const makeTraffic = (world: World, feed: Feed, defects: Defects): Traffic => {
  const { random, setup, note } = world;
  const scripts = new Map<string, ReadonlyArray<Step>>();
  const waiting = new Set<ExpectedMessage>();
  let wordCount = 0;
  let messageCount = 0;

  const expectMessage = (chat: Chat, length: number, answers?: string): ExpectedMessage => {
    const words = Array.from({ length }, () => `w${wordCount++}x`);
    const expected = { chat, words, answers, afterFaults: !world.injectingFaults };
    world.expectedMessages.push(expected);
    return expected;
  };
  const someLength = (): number => (random.happens(0.6) ? 2 : random.between(3, 14));

  const streaming = (answer: ExpectedMessage): ReadonlyArray<Step> => {
    const pieces = spaced(answer.words);
    const size = Math.ceil(pieces.length / random.between(2, 4));
    return Array.from({ length: Math.ceil(pieces.length / size) }, (_, index) => ({
      waitMs: random.between(100, 700),
      event: { type: "text", text: pieces.slice(index * size, (index + 1) * size).join("") },
      offers: setup.settings.live === "block" ? answer : undefined,
    }));
  };

  const scriptFor = (chat: Chat, id: string): ReadonlyArray<Step> => {
    const steps: Array<Step> = [];
    const slow = random.happens(0.5);
    if (slow && random.happens(0.3)) steps.push({ waitMs: 0, event: { type: "progress", text: "thinking" } });
    if (random.happens(0.2)) {
      const block = expectMessage(chat, someLength(), id);
      const event = { type: "block", text: spaced(block.words).join("") } as const;
      steps.push({ waitMs: slow ? random.between(0, 900) : 0, event, offers: block });
    }
    const buggy = defects.strikes("the agent");
    if (buggy || random.happens(0.04)) {
      const failure = buggy ? new InjectedDefect(RAW_ERROR) : new AgentError({ message: RAW_ERROR });
      return [...steps, { waitMs: 0, event: { type: "text", text: "half" } }, { waitMs: 800, event: failure }];
    }
    const inBlocks = slow && setup.settings.live === "block" && setup.maxLength > 100;
    const answer = expectMessage(chat, inBlocks ? 80 : someLength(), id);
    const final = { type: "final", text: spaced(answer.words).join("") } as const;
    const waitMs = slow ? random.between(0, 700) : 0;
    return [...steps, ...(slow ? streaming(answer) : []), { waitMs, event: final, offers: answer }];
  };

  const play = ({ waitMs, event, offers }: Step): Effect.Effect<AgentEvent, AgentError> =>
    Effect.flatMap(waitMs === 0 ? Effect.void : Effect.sleep(waitMs), () => {
      if (offers) offers.offered ??= note(`the agent offers ${offers.words[0]}`);
      if (event instanceof InjectedDefect) throw event;
      return event instanceof AgentError ? event : Effect.succeed(event);
    });

  return {
    waitingIn: () => Array.from(waiting, ({ chat }) => chat),
    agent: {
      run: (turn) => {
        const script = scripts.get(turn.messageId);
        note(`turn ${turn.messageId}, attempt ${turn.attempt}`);
        if (script === undefined) world.violate("stranger admitted", turn.messageId);
        return Stream.unfoldEffect(0, (index) => {
          const step = script?.[index];
          return step
            ? Effect.asSome(Effect.map(play(step), (event) => [event, index + 1] as const))
            : Effect.succeedNone;
        });
      },
    },
    write: (chat) => {
      const id = `m${messageCount++}`;
      const stranger = world.injectingFaults && random.happens(0.05);
      const target = targetOf(stranger ? "stranger" : chat);
      if (!stranger) scripts.set(id, scriptFor(chat, id));
      note(`${id} is written in ${stranger ? "a stranger's chat" : chat}`);
      feed.publish({ kind: "message", key: id, message: { id, target, sender: { id: target.id }, text: "w0x" } });
    },
    offerUnstorable: (gateway) =>
      Effect.suspend(() => {
        const id = `m${messageCount++}`;
        const [target, sender] = [targetOf("odd"), { id: "ann" }];
        const flaw = random.oneOf([{ replyContext: 1n }, { target: { ...target, label: null as never } }]);
        scripts.set(id, []);
        note(`${id} and a scheduled send hold values that cannot be stored`);
        feed.publish({ kind: "message", key: id, message: { id, target, sender, text: "odd", ...flaw } });
        // The adapter resolves a string address to a target whose label is null.
        const request = { account: ACCOUNT, to: "odd", text: "odd", sendAt: world.now() + 500 };
        return Effect.asVoid(Effect.exit(gateway.call(Effect.flatMap(Outbox, (outbox) => outbox.submit(request)))));
      }),
    send: (gateway, chat) =>
      Effect.gen(function* () {
        const expected = expectMessage(chat, someLength());
        const [name] = expected.words;
        const scheduled = random.happens(0.1);
        const request = {
          account: ACCOUNT,
          to: targetOf(chat),
          text: spaced(expected.words).join(""),
          idempotencyKey: random.happens(0.6) ? name : undefined,
          sendAt: scheduled ? world.now() + random.between(1, 5000) : undefined,
          expiresInMs: world.injectingFaults && random.happens(0.1) ? random.between(500, 8000) : undefined,
        };
        const waits = random.happens(0.2);
        const ask = gateway
          .call(Effect.flatMap(Outbox, (outbox) => (waits ? outbox.send : outbox.submit)(request)))
          .pipe(
            // An HTTP caller would get a 500, and retry as it does when the gateway is down.
            Effect.catchAllDefect((defect) =>
              defect instanceof InjectedDefect ? new GatewayDown() : Effect.die(defect),
            ),
          );
        expected.scheduled = scheduled;
        waiting.add(expected);
        expected.offered = note(`a caller sends ${name} to ${chat}`);
        let answer = yield* Effect.either(ask);
        while (Either.isLeft(answer) && request.idempotencyKey !== undefined) {
          if (answer.left._tag !== "GatewayDown" && answer.left._tag !== "StoreError") break;
          answer = yield* Effect.delay(Effect.either(ask), random.between(1, 2000));
        }
        waiting.delete(expected);
        if (Either.isRight(answer)) expected.accepted = note(`${name} is accepted as ${answer.right.id}`);
        else if (defects.refusedByHook.has(name ?? "")) note(`${name} is refused: ${answer.left.message}`);
        else if (answer.left._tag !== "GatewayDown" && answer.left._tag !== "StoreError") {
          world.violate("good send refused", `${name}: ${answer.left.message}`);
        }
      }),
  };
};
