// The built-in agents, with servers that refuse, fail and break off. Each answer must arrive once.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import * as Stream from "effect/Stream";
import { agentConfigs } from "../src/layers/agents/AgentConfig.js";
import { httpAgent } from "../src/layers/agents/http.js";
import { openAiAgent } from "../src/layers/agents/openai/index.js";
import { type AgentFunction, agentFromFunction } from "../src/layers/agents/promise.js";
// The agent imports this when it is made, and the test clock would not wait for a first load.
import "../src/layers/agents/tools/McpServer.js";
import type { AgentService } from "../src/services/ports/Agent.js";
import type { SharedResource } from "../src/services/ports/AgentHost.js";
import { fakeHttp } from "../src/testing/transport/http.js";
import type { FakeHttp, FakeRequest, FakeResponse } from "../src/testing/transport/index.js";
import type { SimulatedAccount } from "./Account.js";
import { SECRET } from "./Platform.js";
import { guestWrites, type Scenario } from "./Scenario.js";
import { startToolServer, TOOL_SERVER_URL } from "./ToolServer.js";

const GUESTS = "orderer";
const ORDER = /orderer\d+/;
/** `json` and `ag-ui` are the two ways in which the `http` agent's server can answer. */
const AGENTS = ["openai", "json", "ag-ui", "ai-sdk"] as const;
const FAULTS = ["refuse", "reset", 429, 503] as const;
const TOOLS = ["lookup", "refund"];

const OPENAI = Schema.decodeSync(agentConfigs.openai)({
  type: "openai",
  baseUrl: "https://model.example/v1",
  apiKey: SECRET,
  model: "simulated",
  mcpServers: { shop: { url: TOOL_SERVER_URL } },
  autoApprove: ["refund"],
});
const HTTP = Schema.decodeSync(agentConfigs.http)({ type: "http", url: "https://agent.example/", token: SECRET });

interface Order {
  readonly agent: (typeof AGENTS)[number];
  readonly answer: string;
  idempotencyKey?: string;
}

type Messages = ReadonlyArray<{ readonly role: string; readonly content?: string; readonly tool_call_id?: string }>;

const chunk = (delta: object, finish_reason?: string): object => ({ choices: [{ delta, finish_reason }] });

export const makeBuiltInAgents = (account: SimulatedAccount): Scenario => {
  const { world } = account;
  const { random, note, violate } = world;
  const tools = startToolServer(world);
  const orders = new Map<string, Order>();
  const fails = (): boolean => world.injectingFaults && random.happens(0.1);

  const eventStream = (events: ReadonlyArray<object>): FakeResponse => {
    const breaksOff = fails();
    const sent = Stream.fromIterable(breaksOff ? events.slice(0, -1) : events).pipe(
      Stream.mapEffect((event) =>
        Effect.as(Effect.sleep(random.between(0, 300)), `data: ${JSON.stringify(event)}\n\n`),
      ),
    );
    const stream = breaksOff ? Stream.concat(sent, Stream.fail("reset")) : sent;
    return { headers: { "content-type": "text/event-stream" }, stream };
  };

  /** The model calls each tool in a round of its own, and then answers. */
  const complete = (id: string, { answer }: Order, { body }: FakeRequest): FakeResponse => {
    const told = (body as { readonly messages: Messages }).messages.filter(({ role }) => role === "tool");
    for (const { tool_call_id = "", content = "" } of told) tools.modelSaw(tool_call_id, id, content);
    const name = TOOLS[told.length];
    if (name === undefined)
      return eventStream([chunk({ content: "Done: " }), chunk({ content: answer }), chunk({}, "stop")]);
    const call = { index: 0, id: name, function: { name, arguments: JSON.stringify({ order: id }) } };
    return eventStream([chunk({ tool_calls: [call] }), chunk({}, "tool_calls")]);
  };

  const runAgent = (id: string, order: Order, { headers }: FakeRequest): FakeResponse => {
    const key = headers["idempotency-key"];
    order.idempotencyKey ??= key;
    if (key === undefined || key !== order.idempotencyKey) violate("an agent's idempotency key changed", id);
    if (order.agent === "json") return { json: { text: order.answer } };
    return eventStream([
      { type: "TEXT_MESSAGE_START", messageId: id, role: "assistant" },
      ...["Done: ", order.answer].map((delta) => ({ type: "TEXT_MESSAGE_CONTENT", messageId: id, delta })),
      { type: "RUN_FINISHED", threadId: id, runId: key },
    ]);
  };

  const serve: FakeHttp = (request) =>
    Effect.sync(() => {
      const id = ORDER.exec(request.raw.toString())?.[0] ?? "";
      const order = orders.get(id);
      const fault = fails() && random.oneOf<(typeof FAULTS)[number]>(FAULTS);
      note(`the ${order?.agent} server is asked about ${id}${fault ? `: ${fault}` : ""}`);
      if (order === undefined) return { status: 400 };
      if (typeof fault === "number") return { status: fault, headers: { "retry-after": "1" } };
      return fault || (order.agent === "openai" ? complete : runAgent)(id, order, request);
    });

  /** What the AI SDK's `streamText` would give. */
  const streamText: AgentFunction = async function* ({ modelMessages, sender }) {
    await modelMessages();
    note(`the ai-sdk agent is asked about ${sender.id}`);
    for (const text of ["Done: ", orders.get(sender.id)?.answer]) yield { type: "text-delta", id: "text", text };
    yield { type: "finish", finishReason: "stop" };
  };

  /** An agent keeps state in memory, so each gateway has its own, made by the first turn that needs them. */
  const agents: SharedResource<Record<Order["agent"], AgentService>, never> = {
    ...{ name: "simulated agents", version: "", isAlive: () => true },
    open: Effect.map(Effect.scope, (scope) => {
      const http = fakeHttp(serve, scope);
      const [openai, own] = [openAiAgent(OPENAI, { name: "shop", folder: "." }, http), httpAgent(HTTP, http)];
      return { openai, json: own, "ag-ui": own, "ai-sdk": agentFromFunction(streamText) };
    }),
  };
  const run: AgentService["run"] = (turn, host) =>
    Stream.unwrapScoped(
      Effect.map(host?.use(agents) ?? Effect.dieMessage("The turn has no host"), (made) =>
        made[orders.get(turn.sender.id)?.agent ?? "openai"].run(turn, host),
      ),
    );

  const order = (agent: Order["agent"]): void => {
    const [id, answer] = [`${GUESTS}${orders.size}`, world.nextWord()];
    orders.set(id, { agent, answer });
    world.expectedMessages.push({ chat: id, words: [answer], answers: id, afterFaults: !world.injectingFaults });
    guestWrites(account, id, { id, text: `About the order ${id}` });
  };

  return {
    chance: 0.05,
    act: () =>
      Effect.sync(() => {
        // After the faults there is one for each agent, and nothing excuses the loss of their answers.
        if (world.injectingFaults) order(random.happens(0.5) ? "openai" : random.oneOf(AGENTS));
        else AGENTS.forEach(order);
      }),
    agent: { guests: GUESTS, run },
    // Faults can use up a turn's tries, or delay it until its time is up.
    judge: ({ hasFailed }) => {
      for (const expected of world.expectedMessages)
        if (orders.has(expected.chat) && !expected.afterFaults && hasFailed(expected.chat))
          expected.answers = undefined;
    },
  };
};
