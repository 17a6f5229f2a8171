import { randomBytes } from "node:crypto";
import { createParser } from "eventsource-parser";
import { SignJWT } from "jose";
import { expect, it, onTestFinished } from "vitest";
import { makeEmbedded } from "../../support/embedded.js";
import { eventually } from "../../support/gatewayProcess.js";

const SECRET = "the-secret-that-the-site-signs-with";
const sign = (claims, secret = SECRET) =>
  new SignJWT({ exp: Date.now() / 1000 + 600, ...claims })
    .setProtectedHeader({ alg: "HS256" })
    .sign(Buffer.from(secret));

const openSite = async (account = {}) => {
  const turns = [];
  const main = async (turn) => {
    turns.push(turn);
    return `You said **${turn.text}**`;
  };
  const site = { channel: "web", dm: "open", origins: "https://Shop.example/cart", ...account };
  const embedded = makeEmbedded({ accounts: { site }, agents: { main } });
  const world = { turns, gateway: await embedded.open() };
  world.restart = async () => {
    await world.gateway.close();
    world.gateway = await embedded.open();
  };
  world.visitor = (token = randomBytes(16).toString("hex"), common = {}) => {
    const call = (query, { headers, ...init } = {}) =>
      fetch(`${world.gateway.url}/hooks/site${query}`, {
        ...init,
        headers: { authorization: `Bearer ${token}`, ...common, ...headers },
      });
    const json = async (...request) => {
      const response = await call(...request);
      return { status: response.status, ...(await response.json()) };
    };
    const follow = async (headers = {}) => {
      const closing = new AbortController();
      onTestFinished(() => closing.abort());
      const response = await call("", { headers: { accept: "text/event-stream", ...headers }, signal: closing.signal });
      const stream = { status: response.status, events: [], close: () => closing.abort() };
      const parser = createParser({
        onEvent: ({ event, id, data }) => stream.events.push({ event, eventId: id, ...JSON.parse(data) }),
      });
      const sink = new WritableStream({ write: parser.feed });
      stream.ended = response.body
        .pipeThrough(new TextDecoderStream())
        .pipeTo(sink)
        .catch(() => {});
      stream.texts = () => stream.events.filter(({ event }) => event === "message").map(({ text }) => text);
      return stream;
    };
    return {
      call,
      json,
      follow,
      post: (body) => json("", { method: "POST", body: JSON.stringify(body) }),
      texts: async () => (await json("")).messages.map(({ text }) => text),
    };
  };
  return world;
};

it("a repeated post is one message and one turn, and nobody else sees the chat", async () => {
  const { visitor, turns } = await openSite();
  const [ann, bob] = [visitor(), visitor()];
  const [annSees, bobSees] = await Promise.all([ann.follow(), bob.follow()]);
  const posts = await Promise.all([1, 2, 3].map(() => ann.post({ id: "1", text: "hello" })));
  expect(posts.map(({ status }) => status)).toEqual([200, 200, 200]);
  await bob.post({ id: "1", text: "mine" });
  await eventually(() => annSees.texts().length === 2 && bobSees.texts().length === 2);
  await ann.post({ id: "1", text: "changed" });
  expect(annSees.texts()).toEqual(["hello", "You said hello"]);
  expect(await ann.texts()).toEqual(["hello", "You said hello"]);
  expect(await bob.texts()).toEqual(["mine", "You said mine"]);
  expect(turns.map(({ text }) => text)).toEqual(["hello", "mine"]);
  expect(annSees.events.find(({ from }) => from === "bot").document[0].children[1].type).toBe("bold");
});

it("what is sent while a visitor is away follows their last event id, across a restart", async () => {
  const world = await openSite({ secret: SECRET });
  const ann = world.visitor(await sign({ sub: "ann", name: "Ann" }));
  const send = (text) => world.gateway.request("/v1/messages?wait=true", { account: "site", to: "ann", text });
  const first = await ann.follow();
  await send("one");
  const { eventId } = await eventually(() => first.events.find(({ text }) => text === "one"));
  first.close();
  const later = Array.from({ length: 60 }, (_, index) => `later ${index}`);
  for (const text of later) await send(text);
  await world.restart();
  const second = await ann.follow({ "last-event-id": eventId });
  await eventually(() => second.texts().length >= later.length);
  expect(second.texts()).toEqual(later);

  const recent = await ann.json("");
  const earlier = await ann.json(`?before=${recent.earlier}`);
  expect([...earlier.messages, ...recent.messages].map(({ text }) => text)).toEqual(["one", ...later]);
  expect(earlier.earlier).toBeUndefined();
  await ann.post({ id: "a", text: "hi" });
  expect((await eventually(() => world.turns[0])).sender).toMatchObject({ id: "ann", name: "Ann" });
});

it("refuses a wrong, expired or missing token, and an origin that is not listed", async () => {
  const { visitor } = await openSite({ secret: SECRET });
  const tokens = [
    undefined,
    await sign({ sub: "ann" }, "another-secret"),
    await sign({ sub: "ann", exp: 1 }),
    await sign({ sub: "ann", exp: undefined }),
    await sign({ sub: "anon-1234" }),
  ];
  for (const token of tokens) expect((await visitor(token).json("")).status).toBe(401);
  const ann = visitor(await sign({ sub: 7 }));
  const from = (origin, method = "GET") => ann.call("", { method, headers: { origin } });
  expect((await from("https://evil.example")).status).toBe(403);
  for (const method of ["GET", "OPTIONS"]) {
    const { ok, headers } = await from("https://shop.example", method);
    expect([ok, headers.get("access-control-allow-origin")]).toEqual([true, "https://shop.example"]);
  }
});

it("a stranger reaches no agent unless the account is open", async () => {
  const { visitor, turns } = await openSite({ dm: undefined });
  const ann = visitor();
  await ann.post({ id: "1", text: "hello" });
  await eventually(async () => (await ann.texts()).length === 2);
  expect([turns, (await ann.texts())[1]]).toEqual([[], expect.stringMatching(/pair/i)]);
});

it("files go both ways in parts, and only to their own visitor", async () => {
  const { visitor, turns, gateway } = await openSite({ maxFileBytes: 1_500_000 });
  const [ann, bob] = [visitor(), visitor()];
  const bytes = randomBytes(1_200_000);
  const put = (part, body) => ann.json(`?file=f&part=${part}`, { method: "PUT", body });
  const post = { id: "1", files: [{ id: "f", name: "data.bin", size: bytes.length }] };
  await put(0, bytes.subarray(0, 2 ** 20));
  expect(await ann.post(post)).toMatchObject({ status: 400, message: "data.bin has not been uploaded whole." });
  expect((await put(1, Buffer.alloc(500_000))).status).toBe(413);
  await put(1, bytes.subarray(2 ** 20));
  expect((await bob.post(post)).status).toBe(400);
  expect((await ann.post(post)).status).toBe(200);
  const { media, sender } = await eventually(() => turns[0]);
  expect(media).toMatchObject([{ name: "data.bin", size: bytes.length }]);

  await gateway.send({ account: "site", to: sender.id, attachments: [{ name: "back.bin", content: bytes }] });
  const { files } = await eventually(async () =>
    (await ann.json("")).messages.find(({ from, files }) => from === "bot" && files),
  );
  for (const id of ["f", files[0].id]) {
    expect(bytes.equals(Buffer.from(await (await ann.call(`?file=${id}`)).arrayBuffer()))).toBe(true);
    expect((await bob.call(`?file=${id}`)).status).toBe(404);
  }
});

it("limits each visitor and each address, and says why", async () => {
  const { visitor } = await openSite({
    maxMessageLength: 10,
    perVisitor: { messagesPerMinute: 2, connections: 1 },
    perAddress: { messagesPerMinute: 3 },
  });
  const at = (address) => visitor(undefined, { "x-forwarded-for": address });
  const statuses = async (...visitors) => {
    const found = [];
    for (const [id, each] of visitors.entries()) found.push((await each.post({ id: `${id}`, text: "hi" })).status);
    return found;
  };
  const ann = at("203.0.113.1");
  expect(await statuses(ann, ann, ann)).toEqual([200, 200, 429]);
  // Only the last entry is the proxy's own, and one IPv6 network is one address.
  expect(await statuses(at("198.51.100.9, 203.0.113.1"), at("198.51.100.8, 203.0.113.1"))).toEqual([200, 429]);
  expect(await statuses(...[1, 2, 3, 4].map((host) => at(`2001:db8::${host}`)))).toEqual([200, 200, 200, 429]);
  expect(await at("203.0.113.2").post({ id: "1", text: "x".repeat(11) })).toMatchObject({
    status: 413,
    message: "A message can have at most 10 characters.",
  });

  const stream = await ann.follow();
  await eventually(() => stream.events.length > 0);
  expect((await ann.follow()).status).toBe(429);
  stream.close();
  await eventually(async () => (await ann.follow()).status === 200);
});
