import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  AccountHost,
  type AdapterEffect,
  type Budget,
  directBy,
  Http,
  type MessageCapabilities,
  type MessageTarget,
  makeApiClient,
  notSent,
} from "../../../sdk/index.js";
import type { CloudConfig } from "../config.js";
import { CLOUD_TYPES } from "../media.js";
import { digitsOf } from "../people.js";
import { render } from "../render.js";
import { asInteractive } from "./cards.js";
import { classify } from "./errors.js";
import { groupIdOf, groupTarget } from "./groups.js";
import { makeReceive } from "./receive.js";
import { makeSend } from "./send.js";

export const CLOUD_CAPABILITIES: MessageCapabilities = {
  text: { maxLength: 4096, captionLength: 1024 },
  attachments: { upload: true, remoteUrl: true, voice: true, mimeTypes: CLOUD_TYPES },
  threads: { reply: true },
  interactive: { buttons: true, selects: true, cards: true, templates: true, reactions: true },
  live: { edit: false, delete: false, typingMs: 25_000 },
  delivery: { evidence: true },
  origin: "registry",
};

/** The id of a person who hides their phone number. */
const USER_ID = /^[A-Z]{2}\.[\w.]{1,140}$/;

const resolveTarget = (to: string, threadId: string | undefined): MessageTarget | string => {
  if (threadId !== undefined) return "WhatsApp has no threads";
  const group = groupIdOf(to.trim());
  if (group !== undefined) return groupTarget(group);
  const id = digitsOf(to.trim()) ?? USER_ID.exec(to.trim())?.[0];
  return id
    ? { kind: "direct", id }
    : "A WhatsApp address is a number with its country code, such as +15551234567, a user id such as US.1349, or group:<id>";
};

/** One message to a person every six seconds, with a burst borrowed against that, and 80 a second in all. */
const budgets = ({ id }: MessageTarget): ReadonlyArray<Budget> => [
  { key: `person:${id}`, intervalMs: 6000, burst: 20 },
  { key: "number", intervalMs: 15, burst: 10 },
];

export const makeCloud = (config: CloudConfig): AdapterEffect =>
  Effect.gen(function* () {
    const { state } = yield* AccountHost;
    const api = yield* makeApiClient({
      label: "WhatsApp",
      baseUrl: `${config.apiUrl}/${config.apiVersion}`,
      headers: { authorization: `Bearer ${Redacted.value(config.token)}` },
      classify,
    });
    const phoneNumber = api({ method: "GET", path: `/${config.phoneNumberId}` }, Schema.Struct({ id: Schema.String }));
    return {
      login: Effect.mapBoth(phoneNumber, {
        onSuccess: ({ id }) => ({ identity: id }),
        onFailure: (error) =>
          error.kind === "invalid_payload"
            ? notSent("auth", "Meta shows this token no phone number with that phoneNumberId")
            : error,
      }),
      ...makeSend(config, api, state),
      receive: makeReceive(config, api, yield* Http, state),
      // Groups take no interactive messages.
      render: {
        ...render,
        fits: (payload, { target }) => target.kind !== "group" && asInteractive(payload) !== undefined,
      },
      resolveTarget,
      isAlias: (address) => USER_ID.test(address),
      directTarget: directBy(resolveTarget),
      budgets,
    };
  });
