import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import { expect, onTestFinished } from "vitest";
import { makeTelegramFake, TOKEN } from "../channels/telegram/fake.js";
import { serveFake } from "../support/serveFake.js";

export const ALL_SCOPES = ["send", "read", "bodies", "operate", "accounts"];

/** Calls a gateway with one token: `call("PUT /v1/accounts/a", body)`. */
export const callerOf =
  ({ url }, token) =>
  async (line, body = undefined, headers = {}) => {
    const [method, path] = line.split(" ");
    const response = await fetch(url + path, {
      method,
      headers: { authorization: `Bearer ${token}`, ...headers },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = response.headers.get("content-type")?.includes("json");
    return { status: response.status, headers: response.headers, text, body: isJson ? JSON.parse(text) : text };
  };

export const makeTenant = async (gateway, accounts, fields = {}) => {
  const key = await gateway.admin.createKey({ name: "tenant", accounts, scopes: ALL_SCOPES, ...fields });
  return Object.assign(callerOf(gateway, key.key), { id: key.id, key: key.key });
};

export const serve = async (http) => {
  const scope = Effect.runSync(Scope.make());
  onTestFinished(() => Effect.runPromise(Scope.close(scope, Exit.void)));
  return Effect.runPromise(Scope.extend(serveFake(http), scope));
};

export const WEBHOOK_SECRET = "the-webhook-secret";

/** A Telegram on loopback, and the config of an account that takes its webhooks. */
export const startTelegram = async () => {
  const fake = makeTelegramFake();
  const server = await serve(fake.http);
  const config = {
    channel: "telegram",
    token: TOKEN,
    apiUrl: server.url,
    mode: "webhook",
    webhookSecret: WEBHOOK_SECRET,
  };
  const say = (url, text) =>
    fetch(url, {
      method: "POST",
      headers: { "x-telegram-bot-api-secret-token": WEBHOOK_SECRET, "content-type": "application/json" },
      body: JSON.stringify(fake.say(text)),
    });
  return { fake, server, say, config: { ...config, dm: "open", live: "off", pacing: "off" } };
};

export const until = (read) => expect.poll(read, { timeout: 20_000, interval: 20 });
