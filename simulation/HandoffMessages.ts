// What is said during a hand-off: text, files, quoted replies, edits, deletions and follow-ups.
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { InboundMessage } from "../src/domain/inbox/Inbound.js";
import type { AgentEvent } from "../src/domain/turn/AgentEvent.js";
import { type FollowUpRequest, followUp } from "../src/services/automation/FollowUp.js";
import { ReceiptStore } from "../src/services/ports/store/ReceiptStore.js";
import type { TestGateway } from "../src/testing/Gateway.js";
import type { SimulatedAccount } from "./Account.js";
import type { Post } from "./Platform.js";
import { allSent, GUEST_ROLE, guestWrites, type Outcomes, sendsTo, untilAnswered } from "./Scenario.js";
import { type ExpectedMessage, fileFor, STAFF_CHAT, targetOf } from "./World.js";

export interface OpenHandoff {
  readonly customer: string;
  readonly sessionKey: string;
  readonly code: string;
  /** The post in the staff chat that has the Release button. */
  readonly opening: Post;
}

export interface HandoffMessages {
  /** Both sides write. `onRead` is called once staff have seen all that the customer wrote. */
  readonly converse: (gateway: TestGateway, onRead: () => void) => Effect.Effect<void>;
  /** A background job sends a message and a prompt to the customer's session. */
  readonly followUp: (gateway: TestGateway) => Effect.Effect<void>;
  /** Tell it of each post in the staff chat and in the customer's. */
  readonly onPost: (post: Post) => void;
  readonly answerPrompt: () => Stream.Stream<AgentEvent>;
  /** `wasOpen` is whether the hand-off lasted until staff released it, so that everything had to be relayed. */
  readonly judge: (outcomes: Outcomes, wasOpen: boolean) => void;
}

/** One direction of the relay. */
interface Side {
  readonly from: SimulatedAccount;
  readonly writer: string;
  readonly target: InboundMessage["target"];
  readonly prefix: string;
  readonly to: SimulatedAccount;
  readonly chat: string;
}

/** A message that its writer edits or deletes once the other side shows it. */
interface Typo {
  readonly side: Side;
  readonly id: string;
  readonly change: "edit" | "delete";
  readonly copies: Set<Post>;
}

export const makeHandoffMessages = (
  customers: SimulatedAccount,
  staff: SimulatedAccount,
  { customer, sessionKey, code, opening }: OpenHandoff,
): HandoffMessages => {
  const { world } = customers;
  const { random, after, note, violate, nextWord } = world;
  const toStaff: Side = {
    ...{ from: customers, writer: customer, target: targetOf(customer), prefix: "" },
    ...{ to: staff, chat: STAFF_CHAT.id },
  };
  const toCustomer: Side = {
    ...{ from: staff, writer: "clerk", target: STAFF_CHAT, prefix: `/reply ${code} ` },
    ...{ to: customers, chat: customer },
  };
  /** By the key of the event that brought each. */
  const relayed = new Map<string, readonly [Side, ExpectedMessage]>();
  /** The customer's words that staff have yet to see. */
  const unseen = new Set<string>();
  const [typoText, fixedText] = [`typo${code}`, `fixed${code}`];
  /** A request that lands late can put an older text back, so a post's last text does not tell what was relayed. */
  const everShown: Array<Pick<Post, "chat" | "text">> = [];
  let typo: Typo | undefined;
  let onRead = (): void => {};
  let prompt: { readonly answer: string; state: "offered" | "accepted" | "run" } | undefined;

  const write = (side: Side, fields: Partial<InboundMessage> = {}): void => {
    const [id, word] = [`${customer}-${relayed.size}`, nextWord()];
    const file = world.features.attachments && random.happens(0.3) ? nextWord() : undefined;
    relayed.set(id, [side, { chat: side.chat, words: file ? [word, file] : [word], file, afterFaults: false }]);
    if (side === toStaff) unseen.add(word);
    const attachments = file ? [{ kind: "file", ref: file, name: fileFor(file).name } as const] : undefined;
    if (file) note(`${id} has a file to relay`);
    const text = fields.quote ? word : side.prefix + word;
    guestWrites(side.from, side.writer, { id, text, target: side.target, attachments, ...fields });
  };

  const correct = ({ side: { from, writer, target, prefix }, id, change }: Typo): void => {
    const key = `${id}-changed`;
    note(`${writer} asks for the ${change} of a relayed message`);
    const message = { id, target, sender: { id: writer, roles: [GUEST_ROLE] }, text: prefix + fixedText };
    from.feed.publish(
      change === "edit"
        ? { kind: "edit", key, message: { ...message, mentioned: true } }
        : { kind: "delete", key, messageIds: [id], chatId: target.id },
    );
  };

  /** A reply to a post cannot be recognised until the gateway has stored that post's id. */
  const isOpeningKnown = Effect.flatMap(ReceiptStore, (receipts) =>
    receipts.find({ platformMessageId: opening.id, accountId: staff.id, targetId: STAFF_CHAT.id }),
  ).pipe(Effect.map(({ length }) => length > 0));

  /** Gives whether it was accepted. A session is unknown until its first turn has been stored. */
  const offer = (gateway: TestGateway, name: string, fields: Partial<FollowUpRequest>): Effect.Effect<boolean> => {
    const request = followUp({ sessionKey, idempotencyKey: `${customer}-${name}`, ...fields });
    const refused = (): Effect.Effect<boolean> => Effect.succeed(false);
    const answered = Effect.catchTags(Effect.as(request, true), { NotFound: refused, InvalidMessage: refused });
    return untilAnswered(world, gateway, answered);
  };

  const judgeTypo = ({ side: { to, chat }, id, change, copies }: Typo, outcomes: Outcomes): void => {
    if (copies.size === 0 || outcomes.hasFailed(`${id}-changed`) || !allSent(outcomes, to, chat)) return;
    // A bug in the sending hook refuses the change's send, and that is only logged.
    if (world.setup.defectRate > 0) return;
    const isShown = (text: string): boolean => everShown.some((it) => it.chat === chat && it.text.includes(text));
    const isDeleted = (): boolean =>
      to.world.setup.edits ? [...copies].some(({ deleted }) => deleted) : isShown("deleted");
    if (!(change === "edit" ? isShown(fixedText) : isDeleted()))
      violate("change not relayed", `the ${change} of ${id}`);
  };

  return {
    converse: Effect.fnUntraced(function* (gateway, whenRead) {
      const quotes = random.happens(0.6) && (yield* untilAnswered(world, gateway, isOpeningKnown));
      if (quotes) note(`staff answer ${customer} with a quoted reply`);
      onRead = whenRead;
      for (let count = random.between(1, 2); count > 0; count--) {
        write(toStaff);
        write(toCustomer, quotes ? { quote: { messageId: opening.id, text: "" } } : {});
      }
      if (random.happens(0.4)) return;
      const side = random.oneOf([toStaff, toCustomer]);
      typo = { side, id: `${customer}-typo`, change: random.oneOf(["edit", "edit", "delete"]), copies: new Set() };
      if (side === toStaff) unseen.add(typoText);
      guestWrites(side.from, side.writer, { id: typo.id, text: side.prefix + typoText, target: side.target });
    }),
    followUp: Effect.fnUntraced(function* (gateway) {
      if (random.happens(0.5)) {
        const expected: ExpectedMessage = { chat: customer, words: [nextWord()], afterFaults: false };
        world.expectedMessages.push(expected);
        if (yield* offer(gateway, "message", { text: expected.words[0] }))
          expected.accepted = note(`a follow-up's message to ${customer} is accepted`);
      }
      prompt = { answer: nextWord(), state: "offered" };
      world.expectedMessages.push({ chat: customer, words: [prompt.answer], afterFaults: false });
      if (!(yield* offer(gateway, "prompt", { prompt: "report" }))) return;
      note(`a follow-up's prompt for ${customer} is accepted`);
      if (prompt.state === "offered") prompt.state = "accepted";
    }),
    answerPrompt: () => {
      note(`the agent runs the prompt for ${customer}`);
      if (prompt) prompt.state = "run";
      return Stream.succeed({ type: "final", text: prompt?.answer ?? "" });
    },
    onPost: (post) => {
      everShown.push({ chat: post.chat, text: post.text });
      const written = typo;
      if (written && post.text.includes(typoText)) {
        if (written.copies.size === 0) after(random.between(0, 2000), () => correct(written));
        written.copies.add(post);
      }
      if (post.text.split(/\s+/).filter((word) => unseen.delete(word)).length > 0 && unseen.size === 0) onRead();
    },
    judge: (outcomes, wasOpen) => {
      for (const [key, [{ to, chat }, expected]] of relayed) {
        // A file that could not be downloaded is replaced by a line that says so.
        const line = expected.file && `${fileFor(expected.file).name} could not be attached`;
        const isExcused = line && sendsTo(outcomes, chat).some(({ message }) => message.body.text.includes(line));
        const words = isExcused ? expected.words.slice(0, 1) : expected.words;
        const answers = wasOpen && !outcomes.hasFailed(key) ? key : undefined;
        to.world.expectedMessages.push({ ...expected, words, answers });
      }
      if (typo) judgeTypo(typo, outcomes);
      const hasFailed = outcomes.inbox.some(
        ({ trigger, key, message }) => trigger && message?.target.id === customer && outcomes.hasFailed(key),
      );
      if (prompt?.state === "accepted" && !hasFailed) violate("prompt lost", customer);
    },
  };
};
