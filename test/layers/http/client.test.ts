import * as FetchHttpClient from "@effect/platform/FetchHttpClient";
import * as HttpApiClient from "@effect/platform/HttpApiClient";
import * as HttpClient from "@effect/platform/HttpClient";
import * as HttpClientRequest from "@effect/platform/HttpClientRequest";
import * as Effect from "effect/Effect";
import { build } from "esbuild";
import { expect, it } from "vitest";
import { ApiError, createClient, WaybillApi } from "../../../src/client.js";
import { Content } from "../../../src/index.js";
import { makeEmbedded, TOKEN } from "../../support/embedded.js";

const HELLO = { account: "local", to: "you", text: "Hello" };

const started = async () => {
  const { room, open } = makeEmbedded();
  const gateway = await open();
  return { ...gateway, room, client: createClient({ url: `${gateway.url}/`, token: TOKEN }) };
};

it("sends, edits, lists and traces, with each field in its place", async () => {
  const { client, room } = await started();
  const to = "+1 555/0100?#";
  const sent = await client.sendMessage({ ...HELLO, to, expiresIn: 60_000, idempotencyKey: "é", wait: true });
  expect(sent).toMatchObject({ status: "sent", to });
  await client.editMessage({ id: sent.id, text: "Goodbye", wait: true });
  expect(room.texts(to)).toEqual(["Goodbye"]);
  const { items } = await client.listIntents({ to, bodies: true, limit: 1 });
  expect(items).toMatchObject([{ body: { text: "Goodbye" } }]);
  expect((await client.trace({ id: sent.id })).stories[0].intents[0].id).toBe(sent.id);
  expect((await client.getStatus()).running).toBe(true);
});

it("sends large files as multipart, and other attachments as JSON", async () => {
  const { client, room } = await started();
  const large = { name: "large.bin", content: new Uint8Array(3 * 1024 * 1024) };
  const mixed = [{ name: "a.txt", content: new Blob(["abc"]) }, { url: "https://example.org/b.png" }];
  for (const attachments of [[large], mixed]) await client.sendMessage({ ...HELLO, attachments, wait: true });
  expect(room.all().flatMap(({ file }) => file ?? [])).toEqual([
    { name: "large.bin", size: large.content.length },
    { name: "a.txt", size: 3 },
    { url: "https://example.org/b.png" },
  ]);
});

it("rejects with the API's error, and never drops a field or changes the path", async () => {
  const { client, url, room } = await started();
  for (const [call, error, message] of [
    [() => client.sendMessage({ ...HELLO, account: "locl" }), "not_found", '"local"'],
    [() => client.sendMessage({ ...HELLO, thread_id: "1" }), "invalid", 'Did you mean "threadId"?'],
    [() => client.retryIntent({ id: "../retry?status=failed" }), "not_found", "../retry?status=failed"],
    [() => client.retryIntent({ id: ".." }), "invalid", '"id"'],
    [() => client.getIntent({ id: "x".repeat(500) }), "not_found", "no intent"],
    [() => createClient({ url, token: "wrong" }).getStatus(), "unauthorized", "Bearer"],
  ]) {
    const rejection = await call().catch((cause) => cause);
    expect.soft(rejection).toBeInstanceOf(ApiError);
    expect
      .soft({ error: rejection.error, message: rejection.message })
      .toEqual({ error, message: expect.stringContaining(message) });
  }
  expect(room.all()).toEqual([]);
});

it("works with the client that @effect/platform derives", async () => {
  const { url } = await started();
  const transformClient = HttpClient.mapRequest(HttpClientRequest.bearerToken(TOKEN));
  const error = await HttpApiClient.make(WaybillApi, { baseUrl: url, transformClient }).pipe(
    Effect.flatMap((client) => client.pauseAccount({ path: { id: "a/b" } })),
    Effect.flip,
    Effect.provide(FetchHttpClient.layer),
    Effect.runPromise,
  );
  expect([error.error, error.message]).toEqual(["not_found", expect.stringContaining("a/b")]);
});

it("documents every field of Content on each operation that sends, and the token on all", async () => {
  const { body: document } = await (await started()).request("/v1/openapi.json");
  for (const path of ["/v1/messages", "/v1/broadcasts", "/v1/followups"]) {
    const { content } = document.paths[path].post.requestBody;
    expect(content).toHaveProperty(["multipart/form-data"]);
    expect(Object.keys(content["application/json"].schema.properties)).toEqual(
      expect.arrayContaining(Object.keys(Content.fields)),
    );
  }
  expect(document.security).toEqual([{ token: [] }]);
  expect(
    Object.values(document.paths)
      .flatMap(Object.values)
      .filter((operation) => "security" in operation),
  ).toEqual([]);
  expect(JSON.stringify(document)).not.toContain("HttpApiDecodeError");
});

it("bundles for a browser, with nothing of the gateway", async () => {
  const { metafile } = await build({ entryPoints: ["src/client.ts"], bundle: true, write: false, metafile: true });
  expect(Object.keys(metafile.inputs).filter((path) => /^src\/(services\/(?!ports)|channels|sdk)/.test(path))).toEqual(
    [],
  );
});
