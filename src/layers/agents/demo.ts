// The agent of a gateway that has no config. It echoes, and offers a tour of streaming, cards and approvals.
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { AgentEvent } from "../../domain/turn/AgentEvent.js";
import type { AgentService } from "../../services/ports/Agent.js";

const TOUR = "tour";

const INTRODUCTION = `This answer **streams** as a model's would. Waybill stored your message before I saw it, and it stores \
each of mine before sending it. So a crash loses nothing, and nothing appears twice.

Agents can also send cards, and ask a person before they act:`;

const ORDER: AgentEvent = {
  type: "final",
  card: {
    title: "Order 1042",
    text: "Walking boots, ~~$100~~ **$80**",
    color: "info",
    fields: [
      { label: "Status", value: "Returned", inline: true },
      { label: "Paid by", value: "Card", inline: true },
    ],
  },
};

const NEXT_STEPS = `That was a pretend order. To connect a real model and a real chat platform, stop this gateway and run:

\`\`\`
npx waybill init --model llama3 --channel telegram
\`\`\``;

const tour: Stream.Stream<AgentEvent> = Stream.fromIterable(INTRODUCTION.split(/(?<= )/)).pipe(
  Stream.mapEffect((text) => Effect.as(Effect.sleep("70 millis"), { type: "text", text } as const)),
  Stream.concat(Stream.make({ type: "approval", id: "refund", text: "Refund $80 for order 1042?" } as const, ORDER)),
);

export const demoAgent: AgentService = {
  run: ({ text, approval }) => {
    if (approval)
      return Stream.succeed<AgentEvent>({
        type: "final",
        text: `${approval.approved ? "Refunded" : "Not refunded"}. ${NEXT_STEPS}`,
      });
    if (text.trim().toLowerCase() === TOUR) return tour;
    return Stream.succeed<AgentEvent>({
      type: "final",
      text,
      format: "plain",
      buttons: [{ label: "Take the tour", value: TOUR }],
    });
  },
};
