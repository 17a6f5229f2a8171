// signal-cli 0.14, as a child or a daemon, with Signal's server behind it.
import * as Effect from "effect/Effect";
import { jsonRpcSession } from "../../support/fakeJsonRpc.js";

export const SELF = "+15550000001";
export const ALICE = { uuid: "0a0a0a0a-1111-4222-8333-444444444444", number: "+15550000002" };
export const GROUP = `${"Ab+/".repeat(10)}AAA=`;

const DATA_URI = /^data:[^;,]+\/[^;,]+;filename=[^;,]+;base64,[\w+/=]+$/;
const STYLE = /^(\d+):(\d+):(BOLD|ITALIC|SPOILER|STRIKETHROUGH|MONOSPACE)$/;

export const signalPlatform = (config = {}) =>
  Effect.map(Effect.clock, (clock) => {
    const fake = { messages: [], calls: [], spawns: [], files: {}, answers: [], peer: undefined, stderr: undefined };
    const [waiting, reactions, violations] = [[], [], []];
    let [lastTime, typing] = [0, 0];
    const nextTime = () => (lastTime = Math.max(lastTime + 1, clock.unsafeCurrentTimeMillis()));
    const must = (kept, rule) => kept || violations.push(rule);
    const named = (time) => fake.messages.find(({ times }) => times.includes(time));

    const sending = (act) => (params) => {
      must(params.account === SELF, "a daemon needs the account");
      must((params.recipient?.length === 1) !== (params.groupId === GROUP), "one recipient or one group");
      const scripted = fake.answers.shift();
      if (scripted?.code) throw scripted;
      const timestamp = nextTime();
      act(params, timestamp);
      return scripted ?? { timestamp, results: [{ recipientAddress: ALICE, type: "SUCCESS" }] };
    };
    const flush = () => {
      for (const result of fake.peer?.open ? waiting.splice(0) : [])
        fake.peer.notify("receive", { subscription: 0, result });
    };
    const methods = {
      version: () => ({ version: "0.14.6" }),
      subscribeReceive: (_, peer) => {
        fake.peer = peer;
        flush();
        return 0;
      },
      unsubscribeReceive: ({ subscription }) => {
        must(subscription === 0, "an unknown subscription");
        fake.beforeUnsubscribe?.();
        fake.peer = undefined;
        return {};
      },
      getAttachment: ({ id }) => ({ data: fake.files[id].toString("base64") }),
      sendTyping: () => ({ timestamp: typing++, results: [] }),
      sendReaction: sending((params) => reactions.push(params)),
      remoteDelete: sending(({ targetTimestamp }) => Object.assign(named(targetTimestamp), { deleted: true })),
      send: sending((params, time) => {
        const { message: text, attachments = [], textStyle = [], quoteTimestamp, quoteAuthor } = params;
        must(text !== "" || attachments.length > 0, "an empty message");
        must(Buffer.byteLength(text) <= 2000, "text that would become an attachment");
        must(!quoteTimestamp || quoteAuthor, "a quote with no author");
        for (const file of attachments) must(DATA_URI.test(file), "an attachment that would be opened as a path");
        for (const style of textStyle) {
          const [, start, length] = STYLE.exec(style) ?? [];
          must(Number(start) + Number(length) <= text.length, `the style ${style}`);
        }
        const edited = params.editTimestamp && named(params.editTimestamp);
        if (edited) return must(Object.assign(edited, { text }).times.push(time) <= 11, "more than ten edits");
        const replyToId =
          quoteTimestamp && (quoteAuthor === SELF ? `${quoteTimestamp}` : `${quoteTimestamp}:${quoteAuthor}`);
        return fake.messages.push({ text, replyToId, hasFile: attachments.length > 0, times: [time], params });
      }),
    };
    const session = jsonRpcSession(methods, fake.calls);
    const deliver = (fields, account = SELF) => {
      const from = { sourceUuid: ALICE.uuid, sourceNumber: ALICE.number, sourceName: "Alice" };
      waiting.push({ account, envelope: { ...from, timestamp: nextTime(), ...fields } });
      flush();
    };
    return Object.assign(fake, {
      deliver,
      config: { number: SELF, ...config },
      to: ALICE.uuid,
      transports: {
        tcp: ({ host, port }) => (host === "127.0.0.1" && port === 7583 ? session : "refuse"),
        spawn: (request, writeStderr) => {
          fake.spawns.push(request);
          if (request.program !== "signal-cli") return "missing";
          return fake.stderr ? () => Effect.sync(() => writeStderr(fake.stderr)) : session;
        },
      },
      say: (message) => Effect.sync(() => deliver({ dataMessage: { message, quote: null } })),
      visible: () => fake.messages.filter(({ deleted }) => !deleted),
      reactions: () => reactions,
      typing: () => typing,
      violations: () => violations,
    });
  });
