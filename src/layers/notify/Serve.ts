// POST /notify/<name>. The webhook is stored, as sends, before it is answered.

import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Option from "effect/Option";
import * as Record from "effect/Record";
import * as Redacted from "effect/Redacted";
import { isSafeNumber, parse } from "lossless-json";
import { hmacSha256, secretsMatch } from "../../sdk/webhook.js";
import type { Outbox } from "../../services/outbound/Outbox.js";
import type { IntentStore } from "../../services/ports/store/IntentStore.js";
import type { Conflict, StoreError } from "../../services/ports/store/StoreError.js";
import { Values, type ValuesService } from "../../services/ports/store/Values.js";
import { makeRefusalCounter, type RefusalCounter } from "../../services/runtime/RefusalCounter.js";
import { reportProblem } from "../../services/runtime/ReportedProblems.js";
import type { Config } from "../config/Config.js";
import { ApiError, invalid } from "../http/ApiError.js";
import { hasBearer } from "../http/Authenticator.js";
import type { IncomingRequest, OutgoingResponse } from "../http/Exchange.js";
import { withUnverifiedBody, withVerifiedBody } from "../http/ReadBody.js";
import { readAlerts } from "./Alertmanager.js";
import { type Delivered, makeDeliver, type NotifyEndpoint } from "./Deliver.js";
import { readGitHub } from "./GitHub.js";
import { hashOf, UnreadablePayload } from "./Notification.js";
import { readSlack } from "./Slack.js";
import { readJson } from "./Template.js";

type Answer = Effect.Effect<OutgoingResponse, ApiError, Outbox | Values | IntentStore>;
export type ServeNotify = (config: Config, name: string, request: IncomingRequest) => Answer;

const SHOWN_FOR_MS = 60 * 60_000;
const DELIVERY_ID_HEADERS = ["idempotency-key", "x-github-delivery", "webhook-id", "svix-id"];

const headerOf = ({ headers }: IncomingRequest, name: string): string | undefined =>
  headers[name]?.toString() || undefined;

const hasToken = ({ token }: NotifyEndpoint, { headers: { authorization }, query }: IncomingRequest): boolean => {
  if (hasBearer(authorization, token)) return true;
  const login = Buffer.from(/^basic\s+(.*)$/i.exec(authorization ?? "")?.[1] ?? "", "base64").toString();
  // A `+` that was pasted into a URL arrives as a space.
  const given = [login.slice(login.indexOf(":") + 1), query.get("token"), query.get("token")?.replaceAll(" ", "+")];
  return given.some((it) => secretsMatch(it, Redacted.value(token)));
};

const utf8 = new TextDecoder();

/** JSON, or a form with the JSON in `payload`, as Slack's and GitHub's senders may post it. */
const parseBody = ({ format }: NotifyEndpoint, body: Buffer): Either.Either<unknown, UnreadablePayload> =>
  Either.try({
    try: (): unknown => {
      const text = utf8.decode(body);
      const json = /^\s*[{[]/.test(text) ? text : (new URLSearchParams(text).get("payload") ?? "");
      // A template may show an id that has more digits than a double keeps.
      const hasLongNumber = format === "json" && /\d{16}/.test(json);
      return hasLongNumber
        ? parse(json, undefined, (digits) => (isSafeNumber(digits) ? Number(digits) : digits))
        : JSON.parse(json);
    },
    catch: () => new UnreadablePayload({ message: "it is not JSON" }),
  });

export const makeServeNotify = (): ServeNotify => {
  const deliver = makeDeliver();
  const counters = new Map<string, { readonly token: NotifyEndpoint["token"]; readonly counter: RefusalCounter }>();
  const refusalsOf = (values: ValuesService, { name, token }: NotifyEndpoint): RefusalCounter => {
    const known = counters.get(name);
    if (known?.token === token) return known.counter;
    const counter = makeRefusalCounter(values, { kind: `notify_refused:${name}` }, Redacted.value(token));
    counters.set(name, { token, counter });
    return counter;
  };

  const store = Effect.fnUntraced(function* (
    endpoint: NotifyEndpoint,
    request: IncomingRequest,
    body: Buffer,
  ): Effect.fn.Return<Delivered, UnreadablePayload | StoreError | Conflict, Outbox | Values | IntentStore> {
    const { format } = endpoint;
    const payload = yield* parseBody(endpoint, body);
    if (format === "alertmanager") return yield* deliver.alerts(endpoint, yield* readAlerts(payload));
    const read = {
      slack: () => readSlack(payload),
      github: () => readGitHub(headerOf(request, "x-github-event"), payload),
      json: () => readJson(endpoint, payload),
    }[format];
    const tooDeep = (): UnreadablePayload => new UnreadablePayload({ message: "it is nested too deeply" });
    const notifications = yield* Effect.catchSomeDefect(Effect.suspend(read), (defect) =>
      defect instanceof RangeError ? Option.some(tooDeep()) : Option.none(),
    );
    const deliveryId = DELIVERY_ID_HEADERS.map((name) => headerOf(request, name)).find(Boolean);
    return yield* deliver.notifications(endpoint, notifications, deliveryId, () => hashOf(body.toString("latin1")));
  });

  const report = Effect.fnUntraced(function* (name: string, kind: string, what: string, cause: string, remedy: string) {
    const summary = `The notify endpoint "${name}" ${what}`;
    const finding = { kind: `notify_${kind}:${name}`, summary, cause, remedy, at: yield* Clock.currentTimeMillis };
    yield* Effect.logWarning(`${summary}: ${cause}`);
    yield* reportProblem(yield* Values, finding, SHOWN_FOR_MS);
  });

  const refuse = Effect.fnUntraced(function* (endpoint: NotifyEndpoint, message: string) {
    yield* refusalsOf(yield* Values, endpoint).refused(() => ({
      summary: `The notify endpoint "${endpoint.name}" is refusing requests`,
      cause: message,
      remedy: "Check that its sender has the same token",
    }));
    return yield* new ApiError({ error: "unauthorized", message });
  });

  const accept = Effect.fnUntraced(function* (endpoint: NotifyEndpoint, request: IncomingRequest, body: Buffer) {
    const { name, format } = endpoint;
    yield* refusalsOf(yield* Values, endpoint).accepted();
    const unavailable = ({ message }: StoreError | Conflict): Effect.Effect<never, ApiError> =>
      Effect.zipRight(
        Effect.logWarning(`The notify endpoint "${name}" could not store a webhook: ${message}`),
        new ApiError({ error: "unavailable", message: "It could not be stored. Send it again later." }),
      );
    const { ids, refusals: refused } = yield* Effect.catchTags(store(endpoint, request, body), {
      StoreError: unavailable,
      Conflict: unavailable,
      UnreadablePayload: ({ message }) =>
        Effect.zipRight(
          report(
            name,
            "unreadable",
            "got a payload that it cannot read",
            message,
            `Check that its sender uses the format ${format}`,
          ),
          invalid(`The body is no ${format} payload: ${message}`),
        ),
    });
    const [cause] = refused;
    if (cause) yield* report(name, "unsendable", "could not send a notification", cause, "Check its destinations");
    if (cause && ids.length === 0)
      return yield* invalid("No destination can take this message. The gateway's status says why");
    // Slack's clients check for this very answer.
    return { status: 200, body: format === "slack" ? "ok" : { ids } };
  });

  return ({ notify }, name, request) => {
    const settings = Option.getOrUndefined(Record.get(notify, name));
    if (settings === undefined)
      return new ApiError({ error: "not_found", message: "There is no such notify endpoint" });
    if (request.method !== "POST") return new ApiError({ error: "method_not_allowed", message: "This takes POST" });
    const endpoint = { ...settings, name };
    const signature = endpoint.format === "github" ? headerOf(request, "x-hub-signature-256") : undefined;
    if (signature !== undefined) {
      return withUnverifiedBody(
        request,
        (body): Answer =>
          secretsMatch(signature, `sha256=${hmacSha256(endpoint.token, [body], "hex")}`)
            ? accept(endpoint, request, body)
            : refuse(endpoint, "The signature is wrong"),
      );
    }
    return hasToken(endpoint, request)
      ? withVerifiedBody(request, (body) => accept(endpoint, request, body))
      : refuse(endpoint, "The token is missing or wrong. Give it as a bearer token, a basic password or ?token=");
  };
};
