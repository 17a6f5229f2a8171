// Visitors of the `web` channel, whose history is in the gateway's own store. It must show each message and answer once.
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { ChatHistory } from "../src/channels/web/protocol.js";
import type { AgentEvent } from "../src/domain/turn/AgentEvent.js";
import type { AgentService } from "../src/services/ports/Agent.js";
import type { ApiPart, ApiWorld } from "./ApiPhase.js";
import { wordsIn } from "./World.js";

export const WEB_ACCOUNT = "site";

/** It answers slowly enough for a draft to be shown. */
export const SLOW_ECHO: AgentService = {
  run: ({ text }) =>
    Stream.mapEffect(Stream.make("You wrote ", text, "."), (piece) =>
      Effect.as(Effect.sleep(400), { type: "text", text: piece } satisfies AgentEvent),
    ),
};

export const makeWebChat = ({ world, gateway, request }: ApiWorld): ApiPart => {
  const { random, note, violate } = world;
  const token = "visitor".padEnd(32, "0");
  const posted: Array<string> = [];

  const post = Effect.gen(function* () {
    const word = world.nextWord();
    const { status } = yield* request(`POST /hooks/${WEB_ACCOUNT}`, { token, body: { id: word, text: word } });
    if (status === 200) posted.push(word);
    else violate("lost", `the visitor's ${word} got ${status}`);
    yield* Effect.sleep(random.between(0, 2000));
  });

  const judge = Effect.gen(function* () {
    const { status, body } = yield* request<ChatHistory>(`GET /hooks/${WEB_ACCOUNT}`, { token });
    if (status !== 200) return violate("lost", `the visitor's history got ${status}`);
    const shown = body.messages.filter(({ draft, deleted }) => !draft && !deleted);
    note(`the web chat shows ${JSON.stringify(shown.map(({ text }) => text))}`);
    const [intents, inbox] = [yield* gateway.intents, yield* gateway.inbox];
    const placesOf = (from: string, word: string): ReadonlyArray<number> =>
      shown.flatMap((message, place) => (message.from === from && wordsIn(message.text).includes(word) ? place : []));
    for (const word of posted) {
      const [[asked, ...askedAgain], [answered, ...answeredAgain]] = [placesOf("visitor", word), placesOf("bot", word)];
      const hasReason =
        inbox.some(({ key, status }) => key.startsWith(`${word}@`) && (status === "dead" || status === "failed")) ||
        intents.some(({ message, status }) => wordsIn(message.body.text).includes(word) && status !== "sent");
      if (asked === undefined || (answered === undefined && !hasReason)) violate("lost", `${word} in the web chat`);
      else if (askedAgain.length + answeredAgain.length > 0) violate("said twice", `${word} in the web chat`);
      else if (answered !== undefined && answered < asked) violate("out of order", `${word} in the web chat`);
    }
  });

  return { run: Effect.zipRight(post, post), judge };
};
