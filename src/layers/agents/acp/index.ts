// The agent that drives a coding agent. Each Waybill session is one of its sessions, and its permission requests are questions.
import { randomUUID } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import * as acp from "@agentclientprotocol/sdk";
import * as Effect from "effect/Effect";
import * as Queue from "effect/Queue";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import type { AgentError, FinalEvent } from "../../../domain/turn/AgentEvent.js";
import { fingerprint } from "../../../services/account/RuntimeConfig.js";
import type { AgentService, Turn } from "../../../services/ports/Agent.js";
import type { AgentHost } from "../../../services/ports/AgentHost.js";
import { valueTable } from "../../../services/ports/store/ValueTable.js";
import { untilStored } from "../../../services/runtime/Retry.js";
import { readBytes } from "../../../services/turn/media/Spool.js";
import type { AcpConfig, AgentPlace } from "../AgentConfig.js";
import { shortened } from "../documents.js";
import { checkEnding, endingOf } from "../ending.js";
import { agentError, hostedAgent } from "../endpoint.js";
import { mimeTypeOf } from "../media.js";
import { gatherConversation, renderConversation, wholeOf } from "../prompt.js";
import { describeCall } from "../tools/describeCall.js";
import { type AcpConnection, CANCELLED, connect } from "./connection.js";

const { session: SESSION } = acp.methods.agent;
const SESSION_LIFE_MS = 90 * 24 * 60 * 60 * 1000;
const CANCEL_TIMEOUT = "10 seconds";
/** For what the agent sends while the turn waits for a person. */
const MAX_UNREAD_LENGTH = 4 * 1024 * 1024;
const MAX_REMEMBERED_CALLS = 100;
const MAX_REMARKS = 50;
const MAX_QUESTION_LENGTH = 12_000;
const INTERRUPTED =
  "[A restart interrupted your work on this message. Check what is already done before you repeat anything.]";

/** By Waybill's session id, the coding agent's. */
const Sessions = valueTable("acp session", Schema.String);

type Item =
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "tool"; readonly name: string }
  | {
      readonly type: "permission";
      readonly request: acp.RequestPermissionRequest;
      readonly respond: (response: acp.RequestPermissionResponse) => void;
    }
  | { readonly type: "end"; readonly outcome: Effect.Effect<acp.PromptResponse, AgentError> };

const openSession = Effect.fnUntraced(function* (
  connection: AcpConnection,
  place: AgentPlace,
  turn: Turn,
  { values, sessionId: ownId }: AgentHost,
): Effect.fn.Return<{ readonly sessionId: string; readonly isNew: boolean }, AgentError> {
  const { agent, capabilities, cwd, sessions, call } = connection;
  const [table, key] = [Sessions.partition(turn.account, place.name), yield* ownId];
  const known = yield* untilStored(table.get(values, key));
  const settings: acp.NewSessionRequest = { cwd, mcpServers: [] };
  const isReady = (sessionId: string): Effect.Effect<boolean> => {
    const lastPrompt = sessions.get(sessionId);
    // A prompt that was cancelled must end before the next begins.
    if (lastPrompt)
      return Effect.isSuccess(
        Effect.timeout(
          Effect.promise(() => lastPrompt),
          CANCEL_TIMEOUT,
        ),
      );
    if (!capabilities.loadSession) return Effect.succeed(false);
    return Effect.isSuccess(
      call("load a session", () => agent.request(SESSION.load, { ...settings, sessionId }).then(() => setImmediate())),
    );
  };
  if (known !== undefined && (yield* isReady(known))) return { sessionId: known, isNew: false };
  const { sessionId } = yield* call("open a session", () => agent.request<typeof SESSION.new>(SESSION.new, settings));
  yield* untilStored(
    table.set(values, key, sessionId, (yield* Effect.clock).unsafeCurrentTimeMillis() + SESSION_LIFE_MS),
  );
  return { sessionId, isNew: true };
});

/** A session that is new to the agent is given the transcript. One that it knows has its own. */
const promptOf = Effect.fnUntraced(function* (
  { capabilities }: AcpConnection,
  turn: Turn,
  isNew: boolean,
  isRerun: boolean,
): Effect.fn.Return<Array<acp.ContentBlock>> {
  const conversation = yield* gatherConversation(turn, undefined, capabilities.promptCapabilities?.image === true);
  const { transcript } = conversation;
  // What staff and the person said in a hand-off never went through the agent.
  const lastOwn = transcript.findLastIndex(({ turnId }) => turnId !== undefined);
  const unseen = isNew
    ? transcript
    : transcript.slice(lastOwn + 1).filter(({ role, staff }) => staff || role === "user");
  const [message] = renderConversation({ ...conversation, transcript: [] }, { ...wholeOf(conversation), entries: 0 });
  const earlier = unseen.map(({ role, name, text }) => ({ role, name, text }));
  const texts = [
    earlier.length > 0 && `[Earlier in this conversation: ${JSON.stringify(earlier)}]`,
    isRerun && INTERRUPTED,
    message?.text,
  ];
  const blocks = texts.flatMap((text): Array<acp.ContentBlock> => (text ? [{ type: "text", text }] : []));
  for (const file of message?.binaries ?? []) {
    const { content, kind, name = "A file" } = file;
    if (content && kind === "image")
      blocks.push({
        type: "image",
        mimeType: mimeTypeOf(file),
        data: (yield* Effect.promise(() => readBytes(content.file))).toString("base64"),
      });
    else blocks.push({ type: "text", text: `[${JSON.stringify(name)} was attached, and could not be read.]` });
  }
  return blocks;
});

/** Approval is for this call only: an option that would also cover later ones is never chosen. */
const decide = Effect.fnUntraced(function* (
  turn: Turn,
  host: AgentHost,
  { toolCall, options }: acp.RequestPermissionRequest,
): Effect.fn.Return<acp.RequestPermissionResponse, AgentError> {
  const { title, name, kind, rawInput, locations, content } = toolCall;
  const changes = content?.filter(({ type }) => type === "diff");
  const input =
    rawInput ??
    (changes?.length ? { changes } : locations?.length ? { paths: locations.map(({ path }) => path) } : undefined);
  const text = shortened(
    describeCall(host.settings, title ?? name ?? kind ?? toolCall.toolCallId, input),
    MAX_QUESTION_LENGTH,
  );
  // The agent does not outlive a restart, so what it asks afterwards is a new call that needs its own approval.
  const { approved } = yield* turn.ask({ id: randomUUID(), kind: "approval", text });
  const option = options.find((one) => one.kind === (approved ? "allow_once" : "reject_once"));
  return option ? { outcome: { outcome: "selected", optionId: option.optionId } } : CANCELLED;
});

/** Sends the prompt, and queues what comes of it in order. Closing the scope early cancels it. */
const startPrompt = Effect.fnUntraced(function* (
  { agent, listeners, sessions, call }: AcpConnection,
  sessionId: string,
  prompt: Array<acp.ContentBlock>,
): Effect.fn.Return<Effect.Effect<Item>, never, Scope.Scope> {
  const queue = yield* Queue.unbounded<Item>();
  const calls = new Map<string, acp.ToolCallUpdate>();
  const unanswered = new Set<(response: acp.RequestPermissionResponse) => void>();
  let [unread, hasEnded] = [0, false];
  const sizeOf = (item: Item): number => 100 + (item.type === "text" ? item.text.length : 0);
  const offer = (item: Item): void => {
    if (unread > MAX_UNREAD_LENGTH) return;
    unread += sizeOf(item);
    queue.unsafeOffer(
      unread > MAX_UNREAD_LENGTH ? { type: "end", outcome: agentError("The agent sent too much at once") } : item,
    );
  };

  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      listeners.delete(sessionId);
      if (!hasEnded) agent.notify(SESSION.cancel, { sessionId }).catch(() => {});
      for (const respond of unanswered) respond(CANCELLED);
    }),
  );
  listeners.set(sessionId, {
    onUpdate: (update) => {
      if (update.sessionUpdate === "agent_message_chunk" && update.content.type === "text")
        offer({ type: "text", text: update.content.text });
      if (update.sessionUpdate !== "tool_call") return;
      if (calls.size >= MAX_REMEMBERED_CALLS) calls.clear();
      calls.set(update.toolCallId, update);
      // A title often holds the arguments, which only a question shows.
      offer({ type: "tool", name: update.name ?? update.kind ?? "tool" });
    },
    onPermission: (request) =>
      new Promise((respond) => {
        unanswered.add(respond);
        offer({
          type: "permission",
          request: { ...request, toolCall: { ...calls.get(request.toolCall.toolCallId), ...request.toolCall } },
          respond,
        });
      }),
  });
  const response = agent.request(SESSION.prompt, { sessionId, prompt });
  // The SDK may hand over the last updates just after the response.
  const ended = Promise.allSettled([response]).then(() => setImmediate());
  sessions.set(
    sessionId,
    ended.then(() => {
      hasEnded = true;
      offer({ type: "end", outcome: call("answer", () => response) });
    }),
  );
  return Effect.tap(queue.take, (item) => {
    unread -= sizeOf(item);
  });
});

export const acpAgent = (config: AcpConfig, place: AgentPlace): AgentService => {
  const resource = {
    name: `acp ${place.name}`,
    version: fingerprint([config, place.folder]),
    open: connect(config, place),
    isAlive: (connection: AcpConnection) => connection.isAlive(),
  };
  return hostedAgent(
    Effect.fnUntraced(function* (turn, host): Effect.fn.Return<FinalEvent, AgentError, Scope.Scope> {
      const { output } = host;
      const connection = yield* host.use(resource);
      const { sessionId, isNew } = yield* openSession(connection, place, turn, host);
      const prompt = yield* promptOf(connection, turn, isNew, host.checkpoint("prompted") !== undefined);
      yield* host.saveCheckpoint("prompted", true);
      const next = yield* startPrompt(connection, sessionId, prompt);
      let [text, messages] = ["", 0];
      while (true) {
        const item = yield* next;
        if (item.type === "text") {
          text += item.text;
          if (output.append(item.text)) yield* output.drain;
        } else if (item.type === "tool") {
          // A long task would send more messages than a turn may, so its later remarks are kept together.
          if (text !== "" && ++messages <= MAX_REMARKS) yield* output.endMessage();
          else if (text !== "" && output.append("\n\n")) yield* output.drain;
          yield* output.emit({ type: "progress", text: item.name });
          text = "";
        } else if (item.type === "permission") item.respond(yield* decide(turn, host, item.request));
        else {
          const { stopReason } = yield* item.outcome;
          if (stopReason === "cancelled") return yield* agentError("The agent cancelled its work");
          if (stopReason === "end_turn" && messages > 0) return { type: "final" };
          const addition = yield* checkEnding(host.settings, endingOf(stopReason), text, ` (${stopReason})`);
          if (addition !== "" && output.append(addition)) yield* output.drain;
          return { type: "final" };
        }
      }
    }),
  );
};
