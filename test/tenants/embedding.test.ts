import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { serve as serveHono } from "@hono/node-server";
import express from "express";
import { Hono } from "hono";
import { describe, expect, it, onTestFinished } from "vitest";
import { createClient } from "../../src/client.js";
import { OPERATIONS } from "../../src/layers/http/v1/Operations.js";
import { makeEmbedded, TOKEN } from "../support/embedded.js";
import { freePort } from "../support/postgres.js";
import { available } from "../support/required.js";
import { startTelegram, until } from "./support.js";

const HELLO = { account: "local", to: "ann", text: "Hello" };
const AUTHORIZED = { authorization: `Bearer ${TOKEN}` };
const NGINX = "/usr/sbin/nginx";
const hasNginx = available("nginx", existsSync(NGINX));

const originOf = async (server) => {
  if (!server.listening) await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
};

const startNginx = async (upstream) => {
  const [folder, port] = [mkdtempSync(join(tmpdir(), "waybill-nginx-")), await freePort()];
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  writeFileSync(
    join(folder, "nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; events {}
     http { access_log off; ${temporary.join(" ")}
       server { listen 127.0.0.1:${port}; location /waybill { proxy_pass ${upstream}; proxy_http_version 1.1; } } }`,
  );
  const nginx = spawn(NGINX, ["-p", folder, "-c", "nginx.conf", "-e", "error.log"], { stdio: "ignore" });
  const exited = once(nginx, "exit");
  onTestFinished(async () => {
    nginx.kill("SIGKILL");
    await exited;
    rmSync(folder, { recursive: true, force: true });
  });
  const origin = `http://127.0.0.1:${port}`;
  await until(() => fetch(origin).then(Boolean, () => false)).toBe(true);
  return origin;
};

const HOSTS = {
  Express: (gateway) =>
    originOf(express().use("/waybill", gateway.requestListener).use(express.json()).listen(0, "127.0.0.1")),
  Hono: (gateway) => {
    const app = new Hono().all("/waybill/*", (context) => gateway.fetch(context.req.raw));
    return originOf(serveHono({ fetch: app.fetch, hostname: "127.0.0.1", port: 0, overrideGlobalObjects: false }));
  },
  nginx: (gateway) => startNginx(new URL(gateway.url).origin),
};

describe.each(Object.keys(HOSTS))("under a prefix in %s", (host) => {
  it.skipIf(host === "nginx" && !hasNginx)("serves hooks, the API, events, uploads and pages", async () => {
    const { open, room } = makeEmbedded();
    const gateway = await open({
      http: { basePath: "waybill/", token: TOKEN, port: host === "nginx" ? 0 : undefined },
    });
    expect(gateway.url === undefined).toBe(host !== "nginx");
    const url = `${await HOSTS[host](gateway)}/waybill`;
    const client = createClient({ url, token: TOKEN });

    const { fake, config, say } = await startTelegram();
    await client.putAccount({ id: "shop", ...config });
    expect((await say(`${url}/hooks/shop`, "ping")).status).toBe(200);
    await until(() => fake.texts("1001")).toEqual(["ping"]);

    const events = (
      await fetch(`${url}/v1/events?account=local&type=intent`, { headers: AUTHORIZED })
    ).body.pipeThrough(new TextDecoderStream());
    const attachments = [{ name: "a.txt", content: new Uint8Array(300_000) }];
    const sent = await client.sendMessage({ ...HELLO, attachments, wait: true });
    expect([sent.status, room.texts()[0]]).toEqual(["sent", "Hello"]);
    let heard = "";
    for await (const text of events.values({ preventCancel: true })) {
      heard += text;
      if (heard.includes(sent.id)) break;
    }

    for (const path of ["", "/", "/console/"]) expect((await fetch(url + path)).url).toBe(`${url}/console`);
    for (const page of ["console", "chat"]) {
      const links = Array.from((await (await fetch(`${url}/${page}`)).text()).matchAll(/(?:src|href)="([^"]+)"/g));
      expect(links.length).toBeGreaterThan(0);
      for (const [, link] of links) expect.soft((await fetch(new URL(link, `${url}/${page}`))).status, link).toBe(200);
    }
    expect((await fetch(`${url}/widget.js`)).headers.get("content-type")).toContain("javascript");
    expect((await fetch(`${url}/v1/status`)).status).toBe(401);

    await gateway.close();
    if (host === "nginx") return;
    for await (const _ of events);
    expect((await fetch(`${url}/healthz`)).status).toBe(503);
  });
});

it("says so when a body parser came first", async () => {
  const gateway = await makeEmbedded().open({ http: { listen: false, token: TOKEN } });
  const origin = await originOf(express().use(express.json()).use(gateway.requestListener).listen(0, "127.0.0.1"));
  const init = {
    method: "POST",
    headers: { ...AUTHORIZED, "content-type": "application/json" },
    body: JSON.stringify(HELLO),
  };
  expect(await (await fetch(`${origin}/v1/messages`, init)).text()).toContain("before any body parser");
  const request = new Request(`${origin}/v1/messages`, init);
  await request.json();
  expect(await (await gateway.fetch(request)).text()).toContain("before any body parser");
});

it("answers fetch with no http config, and stops waiting when the request is aborted", async () => {
  const { open, data, room } = makeEmbedded();
  const { fetch } = await open({ http: undefined });
  expect((await fetch("http://any/healthz")).status).toBe(200);
  const token = readFileSync(join(data, "token"), "utf8").trim();
  expect(await createClient({ url: "http://any", token, fetch }).getPrincipal()).toMatchObject({ id: "root" });
  const abort = new AbortController();
  room.fail({ answer: { kind: "rate_limit", certainty: "not_sent", message: "Later", retryAfterMs: 60_000 } });
  room.watchers.add(({ operation }) => operation === "send" && abort.abort());
  const init = {
    method: "POST",
    headers: { authorization: `Bearer ${token}` },
    body: JSON.stringify(HELLO),
    signal: abort.signal,
  };
  await expect(fetch("http://any/v1/messages?wait=true", init)).rejects.toMatchObject({ name: "AbortError" });
});

it("has every operation, the metrics and the events as Promises", async () => {
  const gateway = await makeEmbedded().open({ http: undefined });
  for (const name of Object.keys(OPERATIONS).filter((one) => !["streamEvents", "putAccount"].includes(one)))
    await expect.soft(gateway.api[name]({ stray: 1 }), name).rejects.toMatchObject({ error: "invalid" });
  await expect(gateway.api.sendMesage(HELLO)).rejects.toMatchObject({ error: "not_found" });

  const [live, abort] = [gateway.events({ type: "intent" }), new AbortController()];
  const sent = await gateway.api.sendMessage({ ...HELLO, wait: true });
  expect(await gateway.metrics()).toContain('account="local"');
  const replayed = [];
  for await (const event of gateway.events({ type: "intent", after: "start", signal: abort.signal }))
    if (replayed.push(event) && event.data.status === "sent") abort.abort();
  const heard = [];
  for await (const event of live) if (heard.push(event) && event.data.status === "sent") gateway.close();
  expect(heard).toEqual(replayed);
  expect(heard.at(-1).data.id).toBe(sent.id);
});
