// Serves the message tool on standard input and output.
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as Effect from "effect/Effect";
import * as Record from "effect/Record";
import * as Runtime from "effect/Runtime";
import type * as Scope from "effect/Scope";
import type { IntentView } from "../domain/intent/IntentView.js";
import { loadConfig } from "../layers/config/File.js";
import { mustName } from "../layers/config/ResolveConfig.js";
import { type MessageToolInput, messageToolServer, requestFor, WAIT_FOR_DELIVERY } from "../layers/MessageTool.js";
import { type Mutex, makeMutex } from "../services/runtime/Mutex.js";
import { connect } from "./Client.js";
import { type CliError, invalid } from "./Common.js";
import { isWaiting } from "./Message.js";

/** The config is read for each call, so a target that is taken out of it is closed at once. */
const send = Effect.fnUntraced(function* (
  path: string | undefined,
  oneAtATime: Mutex,
  call: MessageToolInput,
): Effect.fn.Return<IntentView, CliError> {
  const config = yield* loadConfig(path);
  const request = requestFor(config.mcp?.targets ?? {}, call);
  if (request === undefined) return yield* invalid(`The target "${call.target}" is no longer allowed`);
  // While no gateway runs, a call holds the store, and it lets go before the next call or a gateway needs it.
  const accepted = yield* Effect.flatMap(connect(config), (client) =>
    Effect.map(client.call("sendMessage", request), (intent) => ({ intent, online: client.online })),
  ).pipe(Effect.scoped, oneAtATime);
  const { intent, online } = accepted;
  if (!online || !isWaiting(intent) || intent.sendAt !== undefined) return intent;
  // It is stored, so trouble from here on must not read as a refusal, which an agent would answer by sending again.
  return yield* Effect.flatMap(connect(config), (client) =>
    client.call("getIntent", { id: intent.id, wait: client.online }),
  ).pipe(
    Effect.scoped,
    Effect.timeout(WAIT_FOR_DELIVERY),
    Effect.orElseSucceed(() => intent),
  );
});

/** Serves until the client closes standard input. */
export const serveMcp = Effect.fnUntraced(function* (
  path: string | undefined,
): Effect.fn.Return<void, CliError, Scope.Scope> {
  const { mcp, accounts } = yield* loadConfig(path);
  if (mcp === undefined || Record.isEmptyRecord(mcp.targets)) {
    return yield* invalid("The message tool has nowhere to send: name its targets under mcp.targets in the config");
  }
  for (const [name, { account }] of Object.entries(mcp.targets)) {
    yield* mustName("account", new Set(Object.keys(accounts)), account, ["mcp", "targets", name, "account"]);
  }
  const run = Runtime.runPromise(yield* Effect.runtime<never>());
  const oneAtATime = makeMutex();
  yield* Effect.acquireRelease(
    Effect.sync(() =>
      serveStdio(() => messageToolServer(mcp.targets, (call) => run(Effect.either(send(path, oneAtATime, call))))),
    ),
    (served) => Effect.promise(() => served.close()),
  );
  yield* Effect.async((resume) => void process.stdin.once("end", () => resume(Effect.void)));
});
