// Gives an agent its turn, with steps and questions, and runs it again whenever people have answered its `question` events.
import * as Effect from "effect/Effect";
import { privateAudienceOf } from "../../../domain/inbox/Reply.js";
import type { InvalidMessage, ReplyPayload } from "../../../domain/intent/SendRequest.js";
import { notice } from "../../../domain/settings/Notices.js";
import { AgentError, type RequestEvent } from "../../../domain/turn/AgentEvent.js";
import type { Question } from "../../../domain/turn/Question.js";
import type { LatestOutput } from "../../live/LatestOutput.js";
import type { AgentService, Turn, TurnAnswer } from "../../ports/Agent.js";
import type { AgentHost } from "../../ports/AgentHost.js";
import type { Conflict } from "../../ports/store/StoreError.js";
import { untilStored } from "../../runtime/Retry.js";
import { type AnswerReader, makeAnswerReader } from "../AgentEvents.js";
import { type InterimMessages, makeInterimMessages } from "../InterimMessages.js";
import type { TurnFiles } from "../media/TurnFiles.js";
import type { PeopleServices } from "../people/Directory.js";
import { openHandoff } from "../people/Handoffs.js";
import { makeAsk } from "../people/Questions.js";
import type { ClaimedTurn } from "../TurnContext.js";
import type { TurnWriter } from "../TurnWriter.js";
import type { TurnWaits } from "../Waiting.js";
import { readSessionId } from "./SessionReset.js";
import { makeStep, type StepServices } from "./Steps.js";
import { makeTurnJournal, type TurnJournal } from "./TurnJournal.js";

export interface DialogueServices extends StepServices, PeopleServices {
  readonly useResource: AgentHost["use"];
}

export interface Dialogue {
  readonly claimed: ClaimedTurn;
  readonly turn: Turn;
  readonly agentName: string;
  readonly agent: AgentService;
  readonly writer: TurnWriter;
  readonly waits: TurnWaits;
  readonly files: TurnFiles;
}

export interface DialogueOutlets extends Pick<AgentHost, "setAnswerId"> {
  readonly latest: LatestOutput;
  /** For a record that was changed elsewhere. It ends the turn, and the agent cannot catch it. */
  readonly onLost: (conflict: Conflict) => Effect.Effect<never>;
}

type Answered = Effect.Effect<ReplyPayload | undefined, AgentError>;

export const unsendable = ({ message }: InvalidMessage): AgentError =>
  new AgentError({ message: `The answer cannot be sent: ${message}` });

export const runDialogue = (
  services: DialogueServices,
  { claimed, turn: bare, agentName, agent, writer, waits, files }: Dialogue,
  { latest, onLost, setAnswerId }: DialogueOutlets,
): Answered => {
  const { account, values } = services;
  const { settings } = account;
  // Most turns need none of these.
  const made: { interim?: InterimMessages; journal?: TurnJournal; step?: Turn["step"]; ask?: Turn["ask"] } = {};
  const interim = (): InterimMessages =>
    (made.interim ??= makeInterimMessages(claimed, bare, agentName, writer, account));
  const journal = (): TurnJournal => (made.journal ??= makeTurnJournal(writer, onLost));
  let reader: AnswerReader<AgentError> | undefined;
  let questions: Array<Question> = [];
  let handoff: Extract<RequestEvent, { readonly type: "handoff" }> | undefined;

  const written = <A>(write: Effect.Effect<A, Conflict | InvalidMessage>): Effect.Effect<A, AgentError> =>
    Effect.catchAll(write, (error) => (error._tag === "Conflict" ? onLost(error) : unsendable(error)));

  const step: Turn["step"] = (...call) => {
    made.step ??= makeStep(services, bare.id, journal());
    return made.step(...call);
  };
  const ask: Turn["ask"] = (question) => {
    made.ask ??= makeAsk(services, {
      account,
      claimed,
      waits,
      journal: journal(),
      sendLeadIn: Effect.suspend(() => reader?.output.endMessage() ?? Effect.void),
      tell: (name, code) => Effect.suspend(() => written(interim().tell(notice(settings, name), `${name} ${code}`))),
    });
    return made.ask(question);
  };

  const checkpoint: AgentHost["checkpoint"] = (name) => writer.journal().checkpoints[name];
  const saveCheckpoint: AgentHost["saveCheckpoint"] = (name, value) =>
    Effect.zipRight(
      journal().requireRoom(JSON.stringify(value).length),
      journal().write((before) => ({ ...before, checkpoints: { ...before.checkpoints, [name]: value } })),
    );

  const onRequest = (event: RequestEvent): Effect.Effect<void, AgentError> => {
    if (event.type === "handoff") handoff = event;
    else if (event.type === "question") questions.push(event);
    else if (settings.staff || privateAudienceOf(settings, claimed.last) !== undefined)
      questions.push({ id: event.id, kind: "approval", text: event.text, format: "markdown" });
    else return written(interim().askApproval(event.id, event.text));
    return Effect.void;
  };

  const runOnce = (resumption?: Pick<Turn, "answers" | "approval" | "round" | "said">): Answered => {
    const turn = { ...bare, step, ask, ...resumption };
    const { output, read } = makeAnswerReader<AgentError>(turn, {
      byBlock: settings.live === "block",
      onText: latest.setText,
      onProgress: latest.addProgress,
      send: (payload) => written(interim().send(payload)),
      onRequest,
    });
    reader = { output, read };
    const host: AgentHost = {
      output,
      settings,
      values,
      checkpoint,
      saveCheckpoint,
      setAnswerId,
      use: services.useResource,
      sessionId: Effect.suspend(() => untilStored(readSessionId(services, claimed))),
      media: files.mediaOf,
    };
    return Effect.flatMap(
      read(() => agent.run(turn, host)),
      (payload) => {
        if (bare.observeOnly) return Effect.succeed(undefined);
        return payload && writer.sent().length > 0 ? written(interim().remainderOf(payload)) : Effect.succeed(payload);
      },
    );
  };

  const handOff = (reason: string | undefined): Effect.Effect<ReplyPayload, AgentError> =>
    Effect.mapBoth(untilStored(openHandoff(services, account, claimed, { reason, text: bare.text })), {
      onFailure: ({ message }) => new AgentError({ message: `The conversation cannot be handed off: ${message}` }),
      onSuccess: () => ({ text: notice(settings, "handedOff"), format: "plain" }),
    });

  const savedQuestions = (round: number): ReadonlyArray<Question> | undefined =>
    checkpoint(`questions ${round}`) as ReadonlyArray<Question> | undefined;
  const needsPeople = (): boolean => !bare.observeOnly && (questions.length > 0 || handoff !== undefined);

  /** A round's questions are stored, so a rerun waits for their answers without running the agent up to them again. */
  // Not `fnUntraced`, which would be paid for by every turn.
  const continueWithPeople = (first: ReplyPayload | undefined): Answered =>
    Effect.gen(function* () {
      let payload = first;
      const answers: Array<TurnAnswer> = [];
      for (let round = 1; ; round++) {
        let asked = savedQuestions(round);
        if (asked === undefined) {
          if (!needsPeople()) return payload;
          if (payload) yield* written(interim().send(payload));
          if (handoff) return yield* handOff(handoff.reason);
          asked = questions.map((question, index) => ({
            ...question,
            id: question.id ?? `${answers.length + index + 1}`,
          }));
          yield* saveCheckpoint(`questions ${round}`, asked);
        }
        [reader, questions] = [undefined, []];
        for (const question of asked) {
          const answer = yield* ask({ ...question, id: `${round} ${question.id}` });
          answers.push({ ...answer, id: question.id ?? "", round });
        }
        if (savedQuestions(round + 1)) continue;
        const [only] = asked.length === 1 && asked[0]?.kind === "approval" ? answers.slice(-1) : [];
        const said = writer.sent().flatMap(({ text }) => text || []);
        journal().rewind();
        payload = yield* runOnce({
          answers: [...answers],
          round,
          said,
          approval: only && { id: only.id, approved: only.approved },
        });
      }
    });

  return Effect.suspend(() =>
    savedQuestions(1)
      ? continueWithPeople(undefined)
      : Effect.flatMap(runOnce(), (payload) => (needsPeople() ? continueWithPeople(payload) : Effect.succeed(payload))),
  );
};
