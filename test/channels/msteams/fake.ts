import * as Effect from "effect/Effect";
import { makeIssuer } from "../../support/issuer.js";
import { loadSpec } from "../../support/spec.js";
import { adaptiveCardFaults } from "./adaptiveCards.js";

export const connectorSpec = loadSpec("teams/botframework-channel.json");

const microsoft = makeIssuer("key-1", { endorsements: ["msteams", "webchat"] });
export const DIRECT = "a:1direct";
export const CHANNEL = "19:room@thread.tacv2";
export const BOT = "28:app-id";
const refusal = (status, code, message = code) => ({ status, json: { error: { code, message } } });
const notAllowed = (message) => refusal(403, "ContentStreamNotAllowed", message);

/** The suite's conversation is a channel unless `to` says otherwise. */
export const fakeTeams = (to = CHANNEL) =>
  Effect.map(Effect.clock, (clock) => {
    const now = () => clock.unsafeCurrentTimeMillis();
    const [messages, violations, requests] = [[], [], []];
    const reactions = new Set();
    const knobs = { refuse: [], loseFinal: false };
    let [serial, typing] = [1700000000000, 0];

    const content = ({ text = "", attachments = [], entities = [] }) => {
      const card = attachments[0]?.contentType.endsWith("adaptive") ? attachments[0].content : undefined;
      if (card) violations.push(...adaptiveCardFaults(card));
      if (text && card) violations.push("text and a card become two messages");
      return {
        text: card?.body[0].inlines?.map((run) => run.text).join("") ?? text,
        native: attachments,
        mentions: entities.flatMap((entity) =>
          entity.mentioned && text.includes(entity.text) ? entity.mentioned.id : [],
        ),
        hasFile: attachments.some(({ contentUrl }) => contentUrl),
        hasButtons: card?.actions?.length > 0,
        hasPoll: card?.body.some(({ type }) => type === "Input.ChoiceSet"),
      };
    };
    const create = (fields) => {
      messages.push({ id: String(++serial), ...fields });
      return { status: 201, json: { id: String(serial) } };
    };

    const stream = (conversation, body, { streamId, streamType, streamSequence }) => {
      if (!conversation.startsWith("a:")) return notAllowed("Content stream is not allowed");
      const final = streamType === "final";
      if (!body.text || body.type !== (final ? "message" : "typing") || final !== (streamSequence === undefined)) {
        violations.push("a malformed stream activity");
      }
      const shown = streamType === "informative" ? { status: body.text } : content(body);
      if (streamId === undefined) {
        if (streamSequence !== 1) violations.push("a stream must start at 1");
        return create({ text: "", ...shown, startedAt: now(), sequence: 1, open: true });
      }
      const message = messages.find(({ id }) => id === streamId);
      if (!message.open) return notAllowed("Content stream is not allowed on an already completed streamed message");
      if (now() > message.startedAt + 120_000)
        return notAllowed("Content stream finished due to exceeded streaming time.");
      if (streamSequence <= message.sequence) violations.push("a chunk out of order");
      if (!(shown.text ?? "").startsWith(message.text)) {
        return notAllowed("Request streamed content should contain the previously streamed content");
      }
      Object.assign(message, shown, { sequence: streamSequence, open: !final });
      return final && knobs.loseFinal ? "reset" : { status: 202, json: {} };
    };

    const serve = ({ method, url, headers, body }) => {
      if (url.pathname === "/keys") return { json: { keys: [microsoft.jwk] } };
      if (url.pathname === "/tenant/oauth2/v2.0/token") {
        return body.client_secret === "teams-secret" &&
          /^https:\/\/(api.botframework.com|graph.microsoft.com)\/.default$/.test(body.scope)
          ? { json: { access_token: "access", expires_in: 3599 } }
          : { status: 401, json: { error: "invalid_client" } };
      }
      requests.push({ method, url: url.href, authorization: headers.authorization, body });
      if (url.pathname.endsWith("/v3/conversations")) {
        violations.push(...(connectorSpec?.request({ method, path: "/v3/conversations", body }) ?? []));
        return { status: 201, json: { id: DIRECT } };
      }
      if (url.host === "graph.microsoft.com")
        return { json: { id: "item-1", link: { webUrl: "https://acme.sharepoint.com/f" } } };
      if (!url.pathname.includes("/activities")) return { body: "bytes" };
      if (headers.authorization !== "Bearer access") return { status: 401 };
      const path = url.pathname.slice(url.pathname.indexOf("/v3/"));
      // Newer than the Swagger file.
      const [, reaction] = /\/activities\/(\d+\/reactions\/[\w-]+)$/.exec(path) ?? [];
      if (reaction) return method === "PUT" && reactions.add(reaction) ? {} : { status: 405 };
      violations.push(...(connectorSpec?.request({ method, path, body }) ?? []));
      if (body?.text && JSON.stringify(body).length * 2 > 100_000) violations.push("too large");
      if (body?.type === "typing" && !body.entities) return { status: 201, json: { id: `typing-${++typing}` } };
      if (knobs.refuse.length > 0) return refusal(...knobs.refuse.shift());
      const [, , , conversation, , id] = path.split("/").map(decodeURIComponent);
      if (body?.entities?.[0].streamType) return stream(conversation, body, body.entities[0]);
      if (method === "POST") return create({ ...content(body), threadId: conversation.split(";messageid=")[1] });
      const message = messages.find((one) => one.id === id && !one.deleted);
      if (message === undefined) return refusal(404, "ActivityNotFoundInConversation");
      Object.assign(message, method === "PUT" ? { ...content(body), open: false } : { deleted: true });
      return method === "PUT" ? { json: { id } } : {};
    };

    const activity = (fields, claims = {}) =>
      Effect.sync(() => {
        const body = {
          type: "message",
          id: String(++serial),
          timestamp: new Date(now()).toISOString(),
          channelId: "msteams",
          serviceUrl: "https://teams.test/emea/",
          from: { id: "29:ada", aadObjectId: "ada-guid", name: "Ada" },
          recipient: { id: BOT },
          conversation: { id: to, conversationType: to === DIRECT ? "personal" : "channel" },
          ...fields,
        };
        const standard = { iss: "https://api.botframework.com", aud: "app-id", exp: now() / 1000 + 3600 };
        return {
          body,
          headers: { authorization: microsoft.bearer({ ...standard, serviceurl: body.serviceUrl, ...claims }) },
        };
      });

    return {
      knobs,
      requests,
      activity,
      transports: { http: (request) => Effect.sync(() => serve(request)) },
      config: {
        appId: "app-id",
        appSecret: "teams-secret",
        tenantId: "tenant",
        apiUrl: "https://teams.test/teams",
        loginUrl: "https://login.test",
        keysUrl: "https://login.test/keys",
      },
      to,
      threadId: "1600000000000",
      visible: () => messages.filter(({ deleted }) => !deleted),
      reactions: () => [...reactions],
      typing: () => typing,
      violations: () => violations,
      say: (text) => activity({ text }),
      press: ({ token, message: { id: replyToId }, isOption, opensForm }) =>
        opensForm
          ? activity({
              type: "invoke",
              name: "task/fetch",
              replyToId,
              value: { data: { choice: token, type: "task/fetch" } },
            })
          : activity({ replyToId, value: isOption ? { select: "select0", select0: token } : { choice: token } }),
      submit: (entries, { task }) => {
        const { body, actions } = task.value.card.content;
        violations.push(...adaptiveCardFaults(JSON.parse(JSON.stringify(task.value.card.content))));
        const inputs = body.map(({ id, label, choices }) => [
          id,
          choices?.find(({ title }) => title === entries[label]).value ?? entries[label],
        ]);
        return activity({
          type: "invoke",
          name: "task/submit",
          value: { data: { ...actions[0].data, ...Object.fromEntries(inputs) } },
        });
      },
    };
  });
