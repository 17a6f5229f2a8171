// People who press buttons, decide, edit and delete while their access comes and goes, and the rules for their turns.
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { InboundMessage } from "../src/domain/inbox/Inbound.js";
import { isChoice } from "../src/domain/message/Controls.js";
import type { AgentError, AgentEvent } from "../src/domain/turn/AgentEvent.js";
import type { AgentService, Turn } from "../src/services/ports/Agent.js";
import type { Feed } from "./Channel.js";
import type { GatewayReport } from "./GatewayReport.js";
import type { Platform } from "./Platform.js";
import type { World } from "./World.js";

export const PEOPLE = ["cat", "dan"] as const;
export type Person = (typeof PEOPLE)[number];

const GROUP = { kind: "group", id: "team" } as const;
export const LONG_TURN_MS = 10_000;

/** What a message asks the agent for. An `approval` is decided in a turn of its own, and a `question` within the turn. */
type Wish = "answer" | "long answer" | "card" | "approval" | "question";

interface Written {
  readonly message: InboundMessage;
  readonly wish: Wish;
  /** The key of its edit or deletion. */
  edit?: string;
  deletion?: string;
  /** That was acknowledged before the chat's previous turn began or ended, so it is in time for the next. */
  amendedInTime?: boolean;
  /** Its turn was given the first text all the same. */
  servedUnamended?: boolean;
  runs: number;
  finished: boolean;
}

interface Pressed {
  /** The message whose answer had the button. */
  readonly about: string;
  readonly by: string;
  readonly label: string;
  /** The revocation that was in force for the presser, if any. */
  readonly during?: number;
}

export interface People {
  readonly agent: AgentService;
  /** Someone writes, and may soon edit or delete it. */
  readonly act: () => void;
  /** Gives how often the turn has run, and whether it has reached its end. */
  readonly askForLongAnswer: (person: Person) => Readonly<Pick<Written, "runs" | "finished">>;
  /** Call it once a revocation has been applied, and before access is given back. */
  readonly setRevoked: (person: Person, revoked: boolean) => void;
  readonly judge: (report: GatewayReport) => void;
}

export const makePeople = (world: World, platform: Platform, feed: Feed): People => {
  const { random, note, violate, after } = world;
  const written = new Map<string, Written>();
  const presses = new Map<string, Pressed>();
  /** By person: when their present revocation began. */
  const revocations = new Map<string, number>();
  /** What must be the same on every run: the turn of a press or of a decision, and a question's answer. */
  const firstSeen = new Map<string, string>();
  let count = 0;

  /** What happens in the same millisecond as the revocation may have been first. */
  const revokedSince = (person: string): number | undefined =>
    revocations.get(person) === world.now() ? undefined : revocations.get(person);
  const nextKey = (): string => `p${count++}`;
  const isAcknowledged = (key: string | undefined): boolean =>
    key !== undefined && !feed.unacknowledged().some((event) => event.key === key);
  const noteAmendments = ({ conversation }: Turn): void => {
    for (const entry of written.values())
      if (entry.message.target.id === conversation.id)
        entry.amendedInTime ||= isAcknowledged(entry.edit ?? entry.deletion);
  };
  const expectSame = (rule: string, what: string, value: string): void => {
    if ((firstSeen.get(what) ?? value) !== value) violate(rule, what);
    firstSeen.set(what, value);
  };

  const write = (person: Person, wish: Wish, inGroup: boolean): Written => {
    const id = nextKey();
    const target = inGroup ? GROUP : ({ kind: "direct", id: person } as const);
    const message = { id, target, sender: { id: person }, text: "first", mentioned: true };
    const entry = { message, wish, runs: 0, finished: false };
    written.set(id, entry);
    note(`${person} writes ${id} in ${target.id}, for ${wish}`);
    feed.publish({ kind: "message", key: id, message });
    return entry;
  };

  const amend = (entry: Written): void => {
    const { message } = entry;
    const [key, deletes] = [nextKey(), random.happens(0.5)];
    entry[deletes ? "deletion" : "edit"] = key;
    note(`${key} ${deletes ? "deletes" : "edits"} ${message.id}`);
    feed.publish(
      deletes
        ? { kind: "delete", key, messageIds: [message.id], chatId: message.target.id }
        : { kind: "edit", key, message: { ...message, text: "edited" } },
    );
  };

  platform.watch((post, part) => {
    const about = /\bp\d+\b/.exec(`${part.text} ${part.card?.title}`)?.[0] ?? "";
    const asked = written.get(about)?.message;
    const buttons = part.buttons?.filter(isChoice) ?? [];
    if (asked === undefined || buttons.length === 0) return;
    const press = (): void => {
      const { label = "", token = "" } = buttons[random.between(0, buttons.length - 1)] ?? {};
      const by = asked.target.kind === "group" ? random.oneOf(PEOPLE) : asked.sender.id;
      const [key, forged] = [nextKey(), random.happens(0.1)];
      if (!forged) presses.set(key, { about, by, label, during: revokedSince(by) });
      note(`${key}: ${by} ${forged ? "forges a press of" : "presses"} ${label} for ${about}`);
      const pressed = { token: forged ? token.replace(/[\w-]+(\.\d+)$/, "guess$1") : token, messageId: post.id };
      const message = { id: key, target: asked.target, sender: { id: by }, text: "", press: pressed };
      feed.publish({ kind: "interaction", key, message });
    };
    for (let times = random.between(1, 3); times > 0; times--) after(random.oneOf([0, 100, 2000]), press);
  });

  /** A turn that a press started. */
  const judgePress = ({ id, messageId, choice, approval }: Turn): void => {
    const press = presses.get(messageId);
    const label = approval ? (approval.approved ? "Approve" : "Deny") : choice?.label;
    if (press === undefined || press.label !== label) violate("choice not made", `${label} in ${messageId}`);
    if (approval) expectSame("decided twice", `the approval of ${approval.id}`, id);
    else expectSame("pressed twice", `the press ${messageId}`, id);
  };

  const ask = (turn: Turn): Effect.Effect<void, AgentError> =>
    Effect.map(turn.ask({ kind: "approval", text: turn.messageId, timeoutMs: 8000 }), ({ status, approved, by }) => {
      const what = `the answer to ${turn.messageId}`;
      note(`${what} is ${status}, ${approved}, by ${by?.id}`);
      expectSame("decided twice", what, `${status} ${approved} ${by?.id}`);
      if (status !== "answered") return;
      const made = [...presses.values()].filter(
        (it) => it.about === turn.messageId && it.by === by?.id && (it.label === "Approve") === approved,
      );
      if (made.length === 0) violate("choice not made", what);
      else if (made.every((it) => it.during !== undefined && it.during === revocations.get(it.by)))
        violate("revoked sender served", what);
    });

  const answer = Effect.fnUntraced(function* (turn: Turn, entry: Written): Effect.fn.Return<AgentEvent, AgentError> {
    const { wish } = entry;
    const id = turn.messageId;
    yield* Effect.sleep(wish === "long answer" ? LONG_TURN_MS : random.between(0, 1000));
    if (wish === "question") yield* ask(turn);
    entry.finished = true;
    noteAmendments(turn);
    if (wish === "approval") return { type: "approval", id, text: id };
    const buttons = ["Yes", "No"].map((label) => ({ label, value: label }));
    return wish === "card" ? { type: "final", card: { title: id, buttons } } : { type: "final", text: "done" };
  });

  const run: AgentService["run"] = (turn) => {
    const { messageId: id, sender, text } = turn;
    const entry = written.get(id);
    note(`turn ${id} of ${sender.id}, attempt ${turn.attempt}`);
    if (revokedSince(sender.id) !== undefined) violate("revoked sender served", `the turn ${id} of ${sender.id}`);
    if (entry === undefined) {
      judgePress(turn);
      return Stream.succeed<AgentEvent>({ type: "final", text: "noted" });
    }
    entry.runs++;
    entry.servedUnamended ||= entry.amendedInTime && text !== "edited";
    noteAmendments(turn);
    return Stream.fromEffect(answer(turn, entry));
  };

  return {
    agent: { run },
    act: () => {
      const wish = random.oneOf(["answer", "answer", "card", "approval", "question"]);
      const entry = write(random.oneOf(PEOPLE), wish, random.happens(0.5));
      if (random.happens(0.4)) after(random.oneOf([0, 300, 1500]), () => amend(entry));
    },
    askForLongAnswer: (person) => write(person, "long answer", false),
    setRevoked: (person, revoked) => {
      if (revoked === revocations.has(person)) return;
      note(`${person} ${revoked ? "is revoked" : "is given access"}`);
      if (revoked) revocations.set(person, world.now());
      else revocations.delete(person);
    },
    judge: ({ unanswered, refused }) => {
      for (const [id, { runs, edit, deletion, servedUnamended }] of written) {
        // An edit that arrives while its author has no access is refused, like any message of theirs.
        if (servedUnamended && !refused.has(edit ?? "")) violate(edit ? "edit ignored" : "deleted message served", id);
        if (runs === 0 && !deletion && !unanswered.has(id) && !refused.has(id)) violate("lost", `${id} had no turn`);
      }
    },
  };
};
