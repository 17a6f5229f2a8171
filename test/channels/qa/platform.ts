import * as Effect from "effect/Effect";
import { makeQaRoom, qaChannel } from "../../../src/testing/index.js";
import { enteredIn } from "../../support/conform.js";

/** `alter` stands between the channel and the suite, to make it lie. */
export const qaSubject = (config = {}, alter = (channel) => channel) => ({
  channel: qaChannel(),
  platform: Effect.sync(() => {
    const room = makeQaRoom();
    let typing = 0;
    room.watchers.add((change) => change.operation === "typing" && typing++);
    const use = (press) => Effect.sync(() => ({ fromOperator: true, body: { id: room.nextId(), text: "", press } }));
    return {
      config,
      channel: alter(qaChannel(room)),
      to: "you",
      threadId: "side",
      visible: () =>
        room.visible("you").map((seen) => ({
          ...seen,
          hasFile: seen.file,
          hasButtons: seen.buttons,
          hasPoll: seen.poll,
          native: [seen.card, seen.selects, seen.buttons],
        })),
      reactions: () => room.all().flatMap((seen) => seen.reactions ?? []),
      typing: () => typing,
      press: ({ token }) => use({ token }),
      submit: (entries, { form }) => use({ token: form.token, values: enteredIn(form, entries) }),
      say: (text) => Effect.sync(() => ({ fromOperator: true, body: { id: room.nextId(), text } })),
    };
  }),
});
