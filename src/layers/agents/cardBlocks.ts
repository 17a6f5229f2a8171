// Lets an agent that can only write text answer with a card, buttons or a form, in a fenced block of JSON.

import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import * as Stream from "effect/Stream";
import { Content } from "../../domain/message/Content.js";
import { decodeStrictly, problemsInWords } from "../../domain/Problems.js";
import type { AgentEvent, FinalEvent } from "../../domain/turn/AgentEvent.js";
import type { AgentService, Turn } from "../../services/ports/Agent.js";
import type { AgentOutput } from "../../services/ports/AgentHost.js";

const OPENING = "```waybill";
const BLOCK = /^```waybill[ \t]*\r?\n(.*?)^```[ \t]*$/ms;

/** A model can mention only the person it answers, so that nobody can talk it into notifying others. */
const Block = Schema.parseJson(
  Schema.Struct({ ...Content.pick("card", "buttons", "form").fields, mention: Schema.optional(Schema.Boolean) }),
);

export const CARD_INSTRUCTIONS = `When it helps, end your answer with one block of JSON that the chat shows as a card, buttons or a form. Every key is optional:
${OPENING}
{"card": {"title": "", "text": "Markdown", "color": "info|success|warning|danger", "fields": [{"label": "", "value": ""}], "table": {"header": [""], "rows": [[""]]}, "image": {"url": ""}, "selects": [{"label": "", "options": [{"label": "", "value": ""}]}]},
 "buttons": [{"label": "", "value": ""}, {"label": "", "url": ""}],
 "form": {"title": "", "fields": [{"id": "", "label": "", "type": "text|number|select|boolean", "optional": true, "options": [{"label": ""}]}]},
 "mention": true}
\`\`\`
A choice comes back as a message with its value, and a form with its answers. "mention" notifies the person you answer.`;

/** A block that is not valid stays in the text, so nothing that the model wrote is lost. */
const withBlock = (turn: Turn, final: FinalEvent, text: string): Effect.Effect<FinalEvent> => {
  const json = BLOCK.exec(text)?.[1];
  if (json === undefined) return Effect.succeed({ ...final, text });
  return Either.match(decodeStrictly(Block, json), {
    onLeft: (problems) =>
      Effect.as(
        Effect.logWarning(
          `The agent's card is sent as text: ${problemsInWords(problems.filter(({ path }) => path.length > 0)) || "it is not JSON"}`,
        ),
        { ...final, text },
      ),
    onRight: ({ mention, ...content }) =>
      Effect.succeed({
        ...final,
        ...content,
        text: text.replace(BLOCK, "").trim(),
        mentions: mention ? [turn.sender.id] : undefined,
      }),
  });
};

/** How much of a text is certainly not the start of a block. */
const safeLength = (text: string): number => {
  const start = text.indexOf(OPENING);
  if (start !== -1) return start;
  const partial = Array.from(OPENING, (_, index) => OPENING.length - index).find((length) =>
    text.endsWith(OPENING.slice(0, length)),
  );
  return text.length - (partial ?? 0);
};

/** The block is held back while it streams, so that no preview shows it. */
export const withCardBlocks = (agent: AgentService): AgentService => ({
  run: (turn, host) => {
    if (host === undefined) return agent.run(turn);
    let [shown, held] = ["", ""];
    const output: AgentOutput = {
      ...host.output,
      append: (piece) => {
        held += piece;
        const text = held.slice(0, held.startsWith(OPENING) ? 0 : safeLength(held));
        [shown, held] = [shown + text, held.slice(text.length)];
        return text !== "" && host.output.append(text);
      },
      endMessage: (replacement) =>
        Effect.suspend(() => {
          host.output.append(held);
          [shown, held] = ["", ""];
          return host.output.endMessage(replacement);
        }),
    };
    return Stream.mapEffect(
      agent.run(turn, { ...host, output }),
      (event): Effect.Effect<AgentEvent> =>
        event.type === "final" ? withBlock(turn, event, event.text ?? shown + held) : Effect.succeed(event),
    );
  },
});

/** For an agent that takes no system prompt. A command is left as it is, since all that follows it is its argument. */
export const instructedInEachTurn = (agent: AgentService): AgentService => ({
  ...agent,
  run: (turn, host) =>
    agent.run(turn.text.startsWith("/") ? turn : { ...turn, text: `${turn.text}\n\n${CARD_INSTRUCTIONS}` }, host),
});
