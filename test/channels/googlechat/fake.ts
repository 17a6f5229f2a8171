import { verify } from "node:crypto";
import { readFileSync } from "node:fs";
import * as Effect from "effect/Effect";
import protobuf from "protobufjs";
import { makeIssuer, rsaKeys } from "../../support/issuer.js";
import { specPath } from "../../support/required.js";

const descriptor = specPath("google-chat-protos.json");
const protos = descriptor && protobuf.Root.fromJSON(JSON.parse(readFileSync(descriptor, "utf8")));
export const hasSpec = protos !== undefined;

/** Holds JSON to Google's own message definitions, as its front end does: an unknown name is an error. */
export const misfits = (typeName, value, type = protos?.lookupType(`google.chat.v1.${typeName}`)) =>
  Object.entries(type ? value : {}).flatMap(([name, given]) => {
    const field = type.fields[name]?.resolve();
    if (field === undefined || field.repeated !== Array.isArray(given))
      return [`${type.name}.${name} is not defined so`];
    return [given].flat().flatMap((one) => {
      const inner = field.resolvedType;
      if (inner instanceof protobuf.Type) return misfits(name, one, inner);
      return (inner ? one in inner.values : typeof one === field.type.replace("bool", "boolean"))
        ? []
        : [`${type.name}.${name} has a wrong value`];
    });
  });

export const CHAT = "chat@system.gserviceaccount.com";
export const google = makeIssuer();
const account = rsaKeys();
const SPACE = "spaces/AAAA";
const refusal = (code, message) => ({ status: code, json: { error: { code, message } } });

export const fakeChat = Effect.map(Effect.clock, (clock) => {
  const now = () => clock.unsafeCurrentTimeMillis();
  const [messages, violations, tokens] = [[], [], new Set()];
  const knobs = { keys: [google.jwk], keyFetches: 0, forgetsRequests: false };
  const threads = new Set([`${SPACE}/threads/T1`]);
  let serial = 0;

  const grant = ({ assertion }, url) => {
    const [header, payload, signature] = assertion.split(".");
    const claims = JSON.parse(Buffer.from(payload, "base64url"));
    const genuine = verify(
      "sha256",
      Buffer.from(`${header}.${payload}`),
      account.publicKey,
      Buffer.from(signature, "base64url"),
    );
    const fitting = claims.aud === url.href && claims.scope.endsWith("/chat.bot") && claims.iss.endsWith("@app.test");
    if (!genuine || !fitting || claims.exp * 1000 < now()) return { status: 400, json: { error: "invalid_grant" } };
    tokens.add(`Bearer access-${++serial}`);
    return { json: { access_token: `access-${serial}`, expires_in: 3599 } };
  };

  const content = (body) => ({
    text: body.text ?? "",
    hasButtons: "accessoryWidgets" in body,
    hasFile: body.cardsV2?.[0].cardId === "image",
    native: [body.cardsV2, body.accessoryWidgets],
    mentions: body.text?.match(/(?<=<)users\/\w+(?=>)/g) ?? [],
  });
  const answer = ({ name }) => ({ json: { name } });

  const create = (query, body) => {
    violations.push(...misfits("CreateMessageRequest", { ...query, message: body }));
    if (!/^client-[a-z0-9-]{1,56}$/.test(query.messageId)) violations.push("a malformed messageId");
    if (Buffer.byteLength(JSON.stringify(body)) > 32_000) violations.push("too large");
    if (body.privateMessageViewer && body.accessoryWidgets) violations.push("a private message with accessory widgets");
    const repeated = !knobs.forgetsRequests && messages.find(({ requestId }) => requestId === query.requestId);
    if (repeated) return answer(repeated);
    const alias = `${SPACE}/messages/${query.messageId}`;
    if (messages.some((one) => one.alias === alias)) return refusal(409, "Message already exists");
    const threadId = threads.has(body.thread?.name) && query.messageReplyOption ? body.thread.name : undefined;
    if (!threadId && query.messageReplyOption === "REPLY_MESSAGE_OR_FAIL") return refusal(404, "Thread not found");
    messages.push({
      name: `${SPACE}/messages/M${++serial}.M`,
      alias,
      requestId: query.requestId,
      threadId,
      privateTo: body.privateMessageViewer?.name,
      ...content(body),
    });
    return answer(messages.at(-1));
  };

  const serve = ({ method, url, headers, body }) => {
    const [path, query] = [decodeURIComponent(url.pathname), Object.fromEntries(url.searchParams)];
    if (path === "/keys")
      return knobs.keyFetches++ >= 0 && knobs.keys ? { json: { keys: knobs.keys } } : { status: 503 };
    if (path === "/token") return grant(body, url);
    if (!tokens.has(headers.authorization)) return refusal(401, "Request had invalid authentication credentials");
    if (path === "/v1/spaces") return { json: {} };
    if (path.startsWith("/v1/media/") && query.alt === "media") return { body: `bytes of ${path.slice(10)}` };
    if (!path.startsWith(`/v1/${SPACE}/`)) return refusal(403, "This Chat app is not a member of this space");
    if (method === "POST") return create(query, body);
    const message = messages.find(({ name, alias, deleted }) => !deleted && [name, alias].includes(path.slice(4)));
    if (message === undefined) return refusal(404, "Message not found");
    if (method === "DELETE") message.deleted = true;
    if (method === "PATCH") {
      violations.push(...misfits("Message", body));
      if (query.updateMask?.split(",").includes("text")) Object.assign(message, content(body));
    }
    return answer(message);
  };

  const signed = (body, claims = {}, issuer = google, header = {}) => ({
    body,
    headers: {
      authorization: issuer.bearer({ iss: CHAT, aud: "123456789012", exp: now() / 1000 + 3600, ...claims }, header),
    },
  });
  const payload = (text, fields = {}, spaceType = "DIRECT_MESSAGE") => {
    const thread = { name: `${SPACE}/threads/T${++serial + 1}` };
    threads.add(thread.name);
    const sender = { name: "users/100000000000000000001", email: "ada@example.com", type: "HUMAN" };
    const createTime = new Date(now()).toISOString();
    return {
      space: { name: SPACE, spaceType },
      message: { name: `${SPACE}/messages/U${serial}`, sender, createTime, text, thread, ...fields },
    };
  };

  return {
    knobs,
    tokens,
    signed,
    payload,
    transports: { http: (request) => Effect.sync(() => serve(request)) },
    config: {
      clientEmail: "bot@app.test",
      privateKey: account.privateKey.export({ format: "pem", type: "pkcs8" }).replaceAll("\n", "\\n"),
      audience: "123456789012",
      apiUrl: "https://google.test",
      tokenUrl: "https://google.test/token",
      keysUrl: "https://google.test/keys",
    },
    to: SPACE,
    threadId: `${SPACE}/threads/T1`,
    visible: () => messages.filter(({ deleted }) => !deleted),
    violations: () => violations,
    press: ({ token, message: { name }, isOption }) =>
      Effect.sync(() => {
        const { space, message } = payload("", { name });
        const chosen = {
          parameters: { select: "select0" },
          formInputs: { select0: { stringInputs: { value: [token] } } },
        };
        const common = isOption ? chosen : { parameters: { value: token } };
        return signed({
          type: "CARD_CLICKED",
          eventTime: new Date(now()).toISOString(),
          user: message.sender,
          space,
          message,
          common,
        });
      }),
    say: (...said) => Effect.sync(() => signed({ type: "MESSAGE", ...payload(...said) })),
  };
});
