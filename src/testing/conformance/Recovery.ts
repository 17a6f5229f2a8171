// Injects faults at every step of a send, and checks that the platform shows what the channel's recovery promises.
import assert from "node:assert/strict";
import * as Effect from "effect/Effect";
import type { DurableSendIntent } from "../../domain/intent/Intent.js";
import type { SendRequest } from "../../domain/intent/SendRequest.js";
import type { MessageCapabilities, Recovery } from "../../domain/message/Capabilities.js";
import { maybeSent } from "../../domain/message/Failure.js";
import { partOf, recoveryOf, timeoutOf } from "../../services/outbound/Part.js";
import { type Boundary, type Fault, faultAt } from "../Faults.js";
import type { FakeHttp } from "../transport/index.js";
import { longText, PICTURE, wordsShown } from "./Capabilities.js";
import type { Case, World } from "./World.js";

interface TrialContent {
  readonly name: string;
  readonly fields: Partial<SendRequest>;
  readonly count: (world: World) => number;
}

// Every trial sends the same text, which catches a lookup that matches an earlier message.
const TEXT: TrialContent = {
  name: "text",
  fields: { text: "parcel" },
  count: (world) => world.showing("parcel").length,
};
const FILE: TrialContent = {
  name: "a file",
  fields: { attachments: [PICTURE] },
  count: ({ platform }) => platform.visible().filter((seen) => seen.hasFile).length,
};

const routeOf = ({ account }: World, intent: DurableSendIntent): Recovery => {
  const [unit] = intent.batch.units;
  return unit ? recoveryOf(account, partOf(account, intent, unit)) : {};
};

const isExact = (route: Recovery): boolean => route.keyWindowMs !== undefined || route.lookup === "exact";

/** Sends the content under a fault, and checks which new messages the platform shows. */
const trial = Effect.fnUntraced(function* (
  world: World,
  content: TrialContent,
  fault: string,
  meanwhile: Effect.Effect<void, unknown> = Effect.void,
): Effect.fn.Return<void, unknown> {
  const isUp = (): boolean => world.gateway.status(world.account.id) !== undefined;
  const before = content.count(world);
  const request = world.request({ ...content.fields, idempotencyKey: `${before} ${fault}` });
  const { id } = yield* world.gateway.submit(request).pipe(
    // The crashed gateway's source may take a moment to close, before the next one starts.
    Effect.tapError(() => Effect.zipRight(world.gateway.time.settle, world.gateway.until(isUp))),
    Effect.retry({ times: 1, while: ({ _tag }) => _tag === "GatewayDown" || _tag === "StoreError" }),
  );
  yield* meanwhile;
  const intent = yield* world.gateway.settled(id);
  const copies = content.count(world) - before;
  const story = `After ${fault}, the platform shows ${copies} copies. The trail: ${JSON.stringify(intent.trail)}`;
  assert(intent.status === "sent" && copies >= 1, story);
  if (isExact(routeOf(world, intent)))
    assert(copies === 1 && !intent.possibleDuplicate, `Exactly once is declared. ${story}`);
  else assert(copies === 1 || intent.possibleDuplicate, `A duplicate is not flagged. ${story}`);
});

const lost = maybeSent("The answer was lost");

const AT_SEND: ReadonlyArray<readonly [string, Boundary["phase"], Fault]> = [
  ["a lost answer", "after", lost],
  ["a lost request", "before", lost],
  ["an answer that never comes", "after", "hang"],
  ["a crash between acceptance and receipt", "after", "crash"],
  ["a crash just before the request", "before", "crash"],
];

const atTheSend = (content: TrialContent): Case => ({
  name: `${content.name} survives a lost request, a lost answer and a crash`,
  run: (world) =>
    Effect.forEach(AT_SEND, ([name, phase, fault]) => {
      world.gateway.inject(faultAt({ at: "send", phase }, fault));
      return trial(world, content, name);
    }),
});

const atEachCommit: Case = {
  name: "text survives a crash on either side of each commit",
  run: (world) =>
    Effect.forEach([0, 1, 2, 3], (step) => {
      let seen = 0;
      const withdraw = world.gateway.inject(faultAt(({ at }) => at === "commit" && seen++ === step, "crash"));
      return Effect.tap(trial(world, TEXT, `a crash at commit boundary ${step}`), withdraw);
    }),
};

const AT_REQUEST: Readonly<Record<string, (serve: FakeHttp) => FakeHttp>> = {
  "a refused connection": () => () => Effect.succeed("refuse"),
  "a 429": () => () => Effect.succeed({ status: 429, headers: { "retry-after": "2" } }),
  "a reset after acceptance": (serve) => (request) => Effect.as(serve(request), "reset"),
  "a 502 after acceptance": (serve) => (request) => Effect.as(serve(request), { status: 502, body: "Bad Gateway" }),
};

const FAULT_NOT_REACHED =
  "No HTTP request of the send was seen, so no fault was tried. Make its requests in the send's own fiber or with " +
  "that fiber's refs, or give the platform `sendsOverHttp: false`.";

const atEachRequest = (content: TrialContent): Case => ({
  name: `${content.name} survives a fault at each HTTP request`,
  run: Effect.fnUntraced(function* (world) {
    for (const [name, broken] of Object.entries(AT_REQUEST)) {
      for (let step = 0, struck = true; struck; step++) {
        let seen = 0;
        world.interceptSends((serve) => (seen++ === step ? broken(serve) : serve));
        yield* trial(world, content, `${name} at request ${step}`);
        struck = seen > step;
        assert(struck || step > 0, FAULT_NOT_REACHED);
      }
    }
  }),
});

const lateInTheWindow: Case = {
  name: "a key holds for as long as is declared",
  run: (world) => {
    const { gateway, account, capabilities } = world;
    const windowMs = Math.min(capabilities.delivery?.keyWindowMs ?? 0, 7 * 24 * 3_600_000);
    let accepted = false;
    gateway.inject(faultAt(({ at, phase }) => (accepted ||= at === "send" && phase === "after"), "hang"));
    const outage = Effect.all([
      gateway.until(() => accepted),
      gateway.crash,
      gateway.time.leap(Math.max(0, Math.floor((windowMs - timeoutOf(account)) * 0.8))),
      gateway.start(),
    ]);
    return trial(world, TEXT, "a long outage", outage);
  },
};

const midBatch: Case = {
  name: "a long message resumes at its missing part",
  run: Effect.fnUntraced(function* (world) {
    const words = longText(world.capabilities);
    world.gateway.inject(
      faultAt(({ at, phase, part }) => at === "send" && phase === "before" && part?.index === 1, "crash"),
    );
    yield* world.deliver({ text: words.join(" ") });
    assert.deepEqual(wordsShown(world), words.join().match(/w\d+x/g));
  }),
};

export const recoveryCases = (declared: MessageCapabilities, usesHttp: boolean): ReadonlyArray<Case | false> => [
  ...(declared.attachments?.upload ? [TEXT, FILE] : [TEXT]).flatMap((content) => [
    atTheSend(content),
    usesHttp && atEachRequest(content),
  ]),
  atEachCommit,
  declared.delivery?.keyWindowMs !== undefined && lateInTheWindow,
  declared.text.maxLength !== undefined && midBatch,
];
