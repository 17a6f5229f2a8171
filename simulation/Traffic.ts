// The people who write, the agent that answers them, and the callers that send.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Stream from "effect/Stream";
import { PRIORITIES } from "../src/domain/intent/Priority.js";
import type { Content } from "../src/domain/message/Content.js";
import { AgentError, type AgentEvent } from "../src/domain/turn/AgentEvent.js";
import { Outbox } from "../src/services/outbound/Outbox.js";
import type { AgentService, Turn } from "../src/services/ports/Agent.js";
import type { TestGateway } from "../src/testing/Gateway.js";
import { GatewayDown } from "../src/testing/GatewayInstances.js";
import type { Feed } from "./Channel.js";
import { type Defects, InjectedDefect } from "./Defects.js";
import { type Chat, type ExpectedMessage, fileFor, targetOf, type World } from "./World.js";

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
  readonly waitingIn: () => ReadonlyArray<string>;
}

/** Paragraphs of eight words. */
const spaced = (words: ReadonlyArray<string>): ReadonlyArray<string> =>
  words.map((word, index) => (index === 0 ? word : `${index % 8 === 0 ? "\n\n" : " "}${word}`));

const textWords = ({ words, file }: ExpectedMessage): ReadonlyArray<string> => words.filter((word) => word !== file);

const contentOf = (expected: ExpectedMessage): Pick<Content, "text" | "attachments"> => ({
  text: spaced(textWords(expected)).join(""),
  ...(expected.file && { attachments: [fileFor(expected.file)] }),
});

export const makeTraffic = (world: World, account: string, feed: Feed, defects: Defects): Traffic => {
  const { random, setup, features, note } = world;
  const scripts = new Map<string, ReadonlyArray<Step>>();
  const waiting = new Set<ExpectedMessage>();
  /** By message id, the word whose file came with it. */
  const inboundFiles = new Map<string, string>();
  let messageCount = 0;

  const someFile = (): string | undefined =>
    features.attachments && random.happens(0.3) ? world.nextWord() : undefined;
  const expectMessage = (chat: Chat, length: number, answers?: string, file?: string): ExpectedMessage => {
    const words = [...Array.from({ length }, world.nextWord), ...(file ? [file] : [])];
    const expected = { chat, words, file, answers, afterFaults: !world.injectingFaults };
    world.expectedMessages.push(expected);
    return expected;
  };
  const someLength = (): number => (random.happens(0.6) ? 2 : random.between(3, 14));

  const streaming = (answer: ExpectedMessage): ReadonlyArray<Step> => {
    const pieces = spaced(textWords(answer));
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
    const answer = expectMessage(chat, inBlocks ? 80 : someLength(), id, someFile());
    const final = { type: "final", ...contentOf(answer) } as const;
    const waitMs = slow ? random.between(0, 700) : 0;
    return [...steps, ...(slow ? streaming(answer) : []), { waitMs, event: final, offers: answer }];
  };

  const play = ({ waitMs, event, offers }: Step): Effect.Effect<AgentEvent, AgentError> =>
    Effect.flatMap(waitMs === 0 ? Effect.void : Effect.sleep(waitMs), () => {
      if (offers) offers.offered ??= note(`the agent offers ${offers.words[0]}`);
      if (event instanceof InjectedDefect) throw event;
      return event instanceof AgentError ? event : Effect.succeed(event);
    });

  /** A download may fail while there are faults, and must never give other bytes. */
  const readFile = ({ messageId, media }: Turn, word: string): Effect.Effect<void> =>
    Effect.map(Effect.either(media[0]?.content ?? Effect.succeed(new Uint8Array())), (read) => {
      note(`the agent reads the file of ${messageId}`);
      if (Either.isRight(read) ? read.right.length !== fileFor(word).content.length : !world.injectingFaults)
        world.violate("wrong file", `the file of ${messageId}`);
    });

  return {
    waitingIn: () => Array.from(waiting, ({ chat }) => chat),
    agent: {
      run: (turn) => {
        const script = scripts.get(turn.messageId);
        note(`turn ${turn.messageId}, attempt ${turn.attempt}`);
        if (script === undefined) world.violate("stranger admitted", turn.messageId);
        const events = Stream.unfoldEffect(0, (index) => {
          const step = script?.[index];
          return step
            ? Effect.asSome(Effect.map(play(step), (event) => [event, index + 1] as const))
            : Effect.succeedNone;
        });
        const file = inboundFiles.get(turn.messageId);
        return file ? Stream.unwrap(Effect.as(readFile(turn, file), events)) : events;
      },
    },
    write: (chat) => {
      const id = `m${messageCount++}`;
      const stranger = world.injectingFaults && random.happens(0.05);
      const target = targetOf(stranger ? "stranger" : chat);
      if (!stranger) scripts.set(id, scriptFor(chat, id));
      note(`${id} is written in ${stranger ? "a stranger's chat" : chat}`);
      const file = someFile();
      if (file) inboundFiles.set(id, file);
      const attachments = file ? [{ kind: "file", ref: file } as const] : undefined;
      const message = { id, target, sender: { id: target.id }, text: "w0x", attachments };
      feed.publish({ kind: "message", key: id, message });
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
        const request = { account, to: "odd", text: "odd", sendAt: world.now() + 500 };
        return Effect.asVoid(Effect.exit(gateway.call(Effect.flatMap(Outbox, (outbox) => outbox.submit(request)))));
      }),
    send: (gateway, chat) =>
      Effect.gen(function* () {
        const expected = expectMessage(chat, someLength(), undefined, someFile());
        const [name] = expected.words;
        const scheduled = random.happens(0.1);
        const request = {
          account,
          to: targetOf(chat),
          ...contentOf(expected),
          priority: features.priorities ? PRIORITIES[random.between(0, 2)] : undefined,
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
        expected.mayExpire = request.expiresInMs !== undefined;
        waiting.add(expected);
        expected.offered = note(`a caller sends ${name} to ${chat}`);
        let answer = yield* Effect.either(ask);
        while (Either.isLeft(answer) && request.idempotencyKey !== undefined) {
          if (answer.left._tag !== "GatewayDown" && answer.left._tag !== "StoreError") break;
          answer = yield* Effect.delay(Effect.either(ask), random.between(1, 2000));
        }
        waiting.delete(expected);
        if (Either.isRight(answer)) expected.accepted = note(`${name} is accepted as ${answer.right.id}`);
        // To a clock that is days ahead, a `sendAt` looks like a mistake.
        else if (
          defects.refusedByHook.has(name ?? "") ||
          (features.clockSteps && answer.left.message.includes("sendAt"))
        )
          note(`${name} is refused: ${answer.left.message}`);
        else if (answer.left._tag !== "GatewayDown" && answer.left._tag !== "StoreError") {
          world.violate("good send refused", `${name}: ${answer.left.message}`);
        }
      }),
  };
};
