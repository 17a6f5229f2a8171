import type { SocketConfig, WAVersion } from "baileys";
import * as Effect from "effect/Effect";
import * as Runtime from "effect/Runtime";
import {
  AccountHost,
  type AdapterEffect,
  directBy,
  Http,
  libraryAgents,
  type MessageCapabilities,
  makeCurrentConnection,
} from "../../../sdk/index.js";
import type { WhatsAppConfig } from "../config.js";
import { render } from "../render.js";
import { makeDevices } from "./device.js";
import { makeEdits } from "./edits.js";
import { type LoadBaileys, loadLibrary } from "./library.js";
import { makePairing } from "./pairing.js";
import { makeReceive } from "./receive.js";
import { makeSend } from "./send.js";
import { makeSentMessages } from "./sent.js";
import { type Session, sessionOpener } from "./session.js";
import { budgets, resolveTarget } from "./target.js";

export type { LoadBaileys };

const capabilities: MessageCapabilities = {
  text: { maxLength: 4096, captionLength: 1024 },
  attachments: { upload: true, remoteUrl: false, voice: true },
  threads: { reply: true },
  interactive: { mentions: true, reactions: true },
  live: { edit: false, delete: true, typingMs: 10_000 },
  receive: {
    lossWindow: "Baileys acknowledges a message before Waybill stores it, so a crash between the two loses it.",
  },
  origin: "registry",
  personal: true,
};

export const makeLinked = ({ webVersion }: WhatsAppConfig, load: LoadBaileys): AdapterEffect =>
  Effect.gen(function* () {
    const baileys = yield* loadLibrary(load);
    const { state, loginState, secretState } = yield* AccountHost;
    const runtime = yield* Effect.runtime<never>();
    const devices = makeDevices(baileys, loginState, runtime);
    const sent = makeSentMessages(baileys, state);
    const proxied = yield* libraryAgents;
    const fetchOptions = (proxied ? { dispatcher: proxied.dispatcher } : {}) as RequestInit;
    const agent = proxied?.agent as SocketConfig["agent"];
    const open = sessionOpener(baileys, {
      ...(proxied && { agent, fetchAgent: agent, options: fetchOptions }),
      ...(webVersion && { version: webVersion.split(".").map(Number) as WAVersion }),
      getMessage: ({ id }) => Runtime.runPromise(runtime, sent.find(id ?? "")),
    });
    const pairing = yield* makePairing(devices, open);
    const current = yield* makeCurrentConnection<Session>();
    return {
      capabilities,
      login: pairing.login,
      receive: makeReceive(baileys, devices, pairing, current, yield* Http, makeEdits(baileys, secretState)),
      ...makeSend(current, sent),
      render,
      resolveTarget,
      isAlias: (address) => address.endsWith("@lid"),
      directTarget: directBy(resolveTarget),
      budgets,
    };
  });
