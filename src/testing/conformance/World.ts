// What each conformance case starts from: one connected account on a fresh platform.
import assert from "node:assert/strict";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as FiberRef from "effect/FiberRef";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import type { DurableSendIntent } from "../../domain/intent/Intent.js";
import type { SendRequest } from "../../domain/intent/SendRequest.js";
import type { MessageCapabilities } from "../../domain/message/Capabilities.js";
import type { AgentEvent } from "../../domain/turn/AgentEvent.js";
import type { Account } from "../../services/account/Account.js";
import { Accounts } from "../../services/account/Accounts.js";
import { Adapter } from "../../services/ports/Adapter.js";
import type { AgentService, Turn } from "../../services/ports/Agent.js";
import type { AnyChannel } from "../../services/ports/Channel.js";
import { makeTestGateway, type TestGateway, type TestWebhook } from "../Gateway.js";
import { useTestTime } from "../Time.js";
import type { FakeHttp } from "../transport/index.js";
import type { ConformanceSubject, PlatformUnderTest, SeenMessage } from "./Subject.js";

export const ACCOUNT = "subject";
/** What the agent streams, a word a second, when it is asked to. */
export const STREAMED = ["alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf", "hotel"];

export interface World {
  readonly gateway: TestGateway;
  readonly platform: PlatformUnderTest;
  readonly account: Account;
  readonly capabilities: MessageCapabilities;
  readonly turns: ReadonlyArray<Turn>;
  readonly request: (fields: Partial<SendRequest>) => SendRequest;
  /** Sends, and asserts that it ends as sent. */
  readonly deliver: (fields: Partial<SendRequest>) => Effect.Effect<DurableSendIntent, unknown>;
  readonly showing: (word: string) => ReadonlyArray<SeenMessage>;
  /** Simulates an inbound message. Returns the webhook request, if there is one, without posting it. */
  readonly simulateInbound: (text: string) => Effect.Effect<TestWebhook | undefined>;
  readonly say: (text: string) => Effect.Effect<TestWebhook | undefined, unknown>;
  /** Intercepts the HTTP requests that a send makes. */
  readonly interceptSends: (intercept: ((serve: FakeHttp) => FakeHttp) | undefined) => void;
}

export interface Case {
  readonly name: string;
  readonly settings?: Readonly<Record<string, unknown>>;
  readonly run: (world: World) => Effect.Effect<unknown, unknown>;
}

const sending = FiberRef.unsafeMake(false);

const markingSends = (channel: AnyChannel): AnyChannel => ({
  ...channel,
  layer: (config) =>
    Layer.map(channel.layer(config), (built) => {
      const adapter = Context.get(built, Adapter);
      const send: typeof adapter.send.send = (part) => Effect.locally(adapter.send.send(part), sending, true);
      return Context.make(Adapter, { ...adapter, send: { ...adapter.send, send } });
    }),
});

const agentFor = (turns: Array<Turn>): AgentService => ({
  run: (turn) => {
    turns.push(turn);
    const { id } = turn.sender;
    if (turn.text === "ping me") return Stream.succeed({ type: "final", text: "pong", mentions: [id] });
    if (turn.text === "whisper") return Stream.succeed({ type: "final", text: "hush", privateTo: id });
    if (!turn.text.includes("stream")) return Stream.succeed({ type: "final", text: `answer${turns.length}` });
    return Stream.mapEffect(Stream.fromIterable(STREAMED), (word) =>
      Effect.as(Effect.sleep("1 second"), { type: "text", text: `${word} ` } satisfies AgentEvent),
    );
  },
});

export const makeWorld = Effect.fnUntraced(function* (
  subject: ConformanceSubject,
  settings: Case["settings"],
): Effect.fn.Return<World, unknown, Scope.Scope> {
  yield* useTestTime(subject);
  const platform = yield* subject.platform;
  const turns: Array<Turn> = [];
  const serve = platform.transports?.http;
  let intercept: Parameters<World["interceptSends"]>[0];
  const http: FakeHttp | undefined =
    serve &&
    ((request) =>
      Effect.flatMap(FiberRef.get(sending), (inSend) => (inSend && intercept ? intercept(serve) : serve)(request)));
  const open = { dm: "open", groups: "open", requireMention: false, expiresIn: "30d" };
  const channel = markingSends(platform.channel ?? subject.channel);
  const gateway = yield* makeTestGateway({
    platform: { ...platform.transports, http },
    accounts: { [ACCOUNT]: { ...open, ...platform.config, ...settings, channel } },
    agents: { main: agentFor(turns) },
  });
  yield* gateway.until(() => gateway.status(ACCOUNT)?.state === "connected", "2 minutes");
  const { account } = yield* gateway.run(Effect.flatMap(Accounts, (accounts) => accounts.get(ACCOUNT)));

  const request: World["request"] = (fields) => ({ account: ACCOUNT, to: platform.to, ...fields });
  const simulateInbound: World["simulateInbound"] = (text) => platform.say?.(text) ?? Effect.succeed(undefined);
  return {
    gateway,
    platform,
    account,
    turns,
    request,
    simulateInbound,
    capabilities: account.connection.capabilities(),
    showing: (word) => platform.visible().filter(({ text }) => new RegExp(`\\b${word}\\b`).test(text)),
    interceptSends: (next) => {
      intercept = next;
    },
    deliver: (fields) =>
      Effect.tap(gateway.send(request(fields)), ({ status, incomplete, failure }) =>
        assert(status === "sent" && !incomplete, `The send ended as ${status}: ${failure?.message}`),
      ),
    say: (text) =>
      Effect.tap(simulateInbound(text), (hook) =>
        Effect.map(hook ? gateway.webhook(ACCOUNT, hook) : Effect.succeed({ status: 200 }), ({ status }) =>
          assert(status < 300, `The webhook was answered with ${status}`),
        ),
      ),
  };
});
