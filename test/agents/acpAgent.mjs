// A coding agent on the official SDK. What it does depends on the first line of the prompt's last block.
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";

const { agent: AGENT, client: CLIENT } = acp.methods;
const cancels = new Map();
let [sessions, cancelled] = [0, 0];

const prompt = async ({ params: { sessionId, prompt: blocks }, client }) => {
  const update = (fields) => client.notify(CLIENT.session.update, { sessionId, update: fields });
  const say = (text, sessionUpdate = "agent_message_chunk") =>
    update({ sessionUpdate, content: { type: "text", text } });
  const [word] = blocks.at(-1).text.split("\n");
  await say("SECRET", "agent_thought_chunk");
  if (word === "crash") process.exit(1);
  if (word === "slow") {
    await say("Working");
    await new Promise((resolve) => cancels.set(sessionId, resolve));
    return { stopReason: "cancelled" };
  }
  if (word === "long") {
    await say("It begins");
    return { stopReason: "max_tokens" };
  }
  if (word === "clean") {
    await say("I will clean up.");
    await update({
      sessionUpdate: "tool_call",
      toolCallId: "t",
      title: "Shell",
      kind: "execute",
      rawInput: { command: "rm *.o" },
    });
    const options = ["allow_always", "allow_once", "reject_once"].map((kind) => ({ optionId: kind, name: kind, kind }));
    const { outcome } = await client.request(CLIENT.session.requestPermission, {
      sessionId,
      toolCall: { toolCallId: "t" },
      options,
    });
    await say(outcome.optionId ?? outcome.outcome);
  } else await say(`${sessionId}, ${blocks.length} blocks, ${cancelled} cancelled, env ${process.env.VITEST}`);
  return { stopReason: "end_turn" };
};

acp
  .agent({ name: "test" })
  .onRequest(AGENT.initialize, () => ({
    protocolVersion: acp.PROTOCOL_VERSION,
    agentCapabilities: { loadSession: process.argv[2] === "loads" },
  }))
  .onRequest(AGENT.session.new, () => ({ sessionId: `session ${++sessions}` }))
  .onRequest(AGENT.session.load, async ({ params: { sessionId }, client }) => {
    await client.notify(CLIENT.session.update, {
      sessionId,
      update: { sessionUpdate: "agent_message_chunk", content: { type: "text", text: "REPLAYED" } },
    });
    return {};
  })
  .onRequest(AGENT.session.prompt, prompt)
  .onNotification(AGENT.session.cancel, ({ params }) => {
    cancelled++;
    cancels.get(params.sessionId)?.();
  })
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
