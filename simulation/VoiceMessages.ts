// People who send voice messages, and a transcription server that sometimes fails.
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import type { AgentEvent } from "../src/domain/turn/AgentEvent.js";
import { openAiTranscriber } from "../src/layers/agents/transcriber.js";
import type { Transcriber } from "../src/services/ports/Transcriber.js";
import { fakeHttp } from "../src/testing/transport/http.js";
import type { FakeHttp, FakeResponse } from "../src/testing/transport/index.js";
import type { SimulatedAccount } from "./Account.js";
import { guestWrites, type Scenario } from "./Scenario.js";
import { type ExpectedMessage, type World, wordsIn } from "./World.js";

const SETTINGS = { baseUrl: "https://speech.example/v1", model: "whisper-1" };

/** It answers with a word that is encoded in the file's size. */
const makeServer =
  (world: World): FakeHttp =>
  ({ body }) => {
    const { random } = world;
    const { size } = (body as { readonly file: Blob }).file;
    const fails = world.injectingFaults && random.happens(0.4);
    const answer = fails
      ? random.oneOf<FakeResponse | "reset" | "refuse">([{ status: 500 }, "reset", "refuse"])
      : { json: { text: `w${size - 1}x` } };
    return Effect.delay(Effect.succeed(answer), random.between(0, 500));
  };

/** Its requests end with the gateway that `scope` belongs to. */
export const makeTranscriber = (world: World, scope: Scope.Scope): Transcriber =>
  openAiTranscriber(SETTINGS, fakeHttp(makeServer(world), scope));

export const makeVoiceMessages = (account: SimulatedAccount): Scenario => {
  const { world } = account;
  const spoken = new Map<string, ExpectedMessage>();
  return {
    chance: 0.04,
    act: () =>
      Effect.sync(() => {
        const [id, word] = [`voice${spoken.size}`, world.nextWord()];
        const expected = { chat: "speaker", words: [word], answers: id, afterFaults: !world.injectingFaults };
        spoken.set(id, expected);
        world.expectedMessages.push(expected);
        guestWrites(account, "speaker", { id, text: "", attachments: [{ kind: "voice", ref: word }] });
      }),
    agent: {
      guests: "speaker",
      run: ({ messageId, text }) => {
        const { words = [], afterFaults } = spoken.get(messageId) ?? {};
        const isExcused = !afterFaults && text.includes("could not be transcribed");
        world.note(`the agent hears ${messageId} as "${text}"`);
        if (!isExcused && `${wordsIn(text)}` !== `${words}`) world.violate("voice message not heard", messageId);
        return Stream.succeed<AgentEvent>({ type: "final", text: words.join() });
      },
    },
  };
};
