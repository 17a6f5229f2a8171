import { expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { gatewayFailureOrigin } from "../../src/domain/message/Origin.js";
import { OriginCodec } from "../../src/index.js";
import { NOTICE, onQa } from "../services/harness.js";

const origins = [];
const provide = Layer.succeed(OriginCodec, {
  encode: (_account, origin) => ({ ticket: origins.push(origin) - 1 }),
  decode: (_account, { metadata }) => Effect.succeed(origins[metadata?.ticket]),
  whileSending: (_message, sending) => sending,
});
const options = { groups: "open", allowBots: true, requireMention: false, provide };

onQa("a program can keep origins in its own storage", options, function* (w) {
  yield* w.send(NOTICE, { to: "room", origin: gatewayFailureOrigin("agent_failed_before_reply") });
  const { metadata } = w.room.get("1");
  expect(metadata).toEqual({ ticket: 0 });
  yield* w.say(NOTICE, { conversation: "room", sender: "peer", isBot: true, metadata });
  expect(yield* w.endings).toEqual(["dropped: gateway_failure_echo"]);
});
