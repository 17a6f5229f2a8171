import { once } from "node:events";
import { connect } from "node:net";
import { describe, expect, it } from "vitest";
import { makeEmbedded, TOKEN } from "../../support/embedded.js";
import { eventually } from "../../support/gatewayProcess.js";

const HELLO = { account: "local", to: "you", text: "Hello" };
const [POST, WAIT] = ["/v1/messages", "/v1/messages?wait=true"];
const MIB = 1024 * 1024;
const REFUSED = { kind: "permission", certainty: "not_sent", message: "Blocked" };

const started = async (options) => {
  const embedded = makeEmbedded(options);
  return { ...embedded, ...(await embedded.open()) };
};
const refusal = (status, cause) => ({
  status,
  body: { error: expect.any(String), message: expect.stringContaining(cause) },
});
const keyed = (key) => ({ headers: { "idempotency-key": key } });
const form = (message, ...files) => {
  const data = new FormData();
  data.append("message", JSON.stringify(message));
  for (const file of files) data.append("file", file);
  return data;
};

it("answers 202 with the intent, and tells how it stands", async () => {
  const { request, room } = await started();
  const { status, body } = await request(POST, {
    ...HELLO,
    threadId: "side",
    replyToId: "9",
    expiresIn: "1h",
    poll: null,
  });
  expect(status).toBe(202);
  await request(`/v1/intents/${body.id}?wait=true`);
  expect(await request(`/v1/intents/${body.id}`)).toMatchObject({
    status: 200,
    body: { id: body.id, status: "sent", attempt: expect.any(Number), receipt: { platformMessageIds: ["1"] } },
  });
  expect(room.visible("you")).toMatchObject([{ text: "Hello", threadId: "side", replyToId: "9" }]);
});

it("with wait=true answers 200 once a send has failed, or is held", async () => {
  const { request, room } = await started({ account: { recovery: "none", onUnknown: "hold" } });
  room.fail({ answer: REFUSED });
  expect(await request(WAIT, HELLO)).toMatchObject({ status: 200, body: { status: "failed", failure: REFUSED } });
  room.fail({ answer: "reset" });
  expect(await request(WAIT, HELLO)).toMatchObject({ status: 200, body: { status: "unknown_after_send", held: true } });
});

it("goes on with a send whose caller hung up", async () => {
  const { request, room } = await started();
  const caller = new AbortController();
  room.fail({ answer: { ...REFUSED, kind: "rate_limit", retryAfterMs: 100 } });
  room.watchers.add(({ operation }) => operation === "send" && caller.abort());
  await expect(request(WAIT, HELLO, { signal: caller.signal })).rejects.toThrow();
  await expect.poll(room.texts, { timeout: 20_000 }).toEqual(["Hello"]);
});

it("needs the token under /v1 and for the local chat, and none for health", async () => {
  const { request, room } = await started();
  for (const authorization of ["", "Bearer", "Bearer wrong", `Basic ${TOKEN}`, TOKEN, `Bearer ${TOKEN}x`]) {
    const init = { headers: { authorization } };
    for (const [path, body] of [[POST, HELLO], ["/v1/intents/x"], ["/v1/nothing"], ["/hooks/local", { text: "Hi" }]]) {
      expect(await request(path, body, init)).toEqual(refusal(401, "Bearer"));
    }
    for (const path of ["/healthz", "/readyz"]) expect((await request(path, undefined, init)).status).toBe(200);
  }
  expect(room.all()).toEqual([]);
  expect((await request(POST, HELLO, { headers: { authorization: `bearer  ${TOKEN}` } })).status).toBe(202);
});

it("refuses a bad request with its cause, and sends nothing", async () => {
  const { request, room } = await started();
  const inPieces = (size) => new Blob([Buffer.alloc(size, " ")]).stream();
  const tooMany = Array.from({ length: 21 }, () => new File(["a"], "a"));
  const twoFields = form(HELLO);
  twoFields.append("text", "Hello");
  for (const [path, body, status, cause, init] of [
    [POST, '{"text": private}', 400, "not JSON"],
    [POST, Buffer.from('{"text":"café"}', "latin1"), 400, "UTF-8"],
    [POST, "[]", 400, "a JSON object"],
    [POST, "", 400, '"account" is required'],
    [POST, { ...HELLO, to: " " }, 400, '"to"'],
    [POST, { ...HELLO, to: true }, 400, '"to"'],
    [POST, { ...HELLO, to: "a\nb" }, 400, "control character"],
    [POST, { ...HELLO, to: "1".repeat(513) }, 400, "longer than 512"],
    [POST, { ...HELLO, text: ["private"] }, 400, '"text" expected string'],
    [POST, { ...HELLO, text: " \n" }, 400, ""],
    [POST, { ...HELLO, thread_id: "1" }, 400, 'Did you mean "threadId"?'],
    [POST, { ...HELLO, expiresIn: 60 }, 400, "with its unit"],
    [POST, { ...HELLO, expiresIn: "0s" }, 400, '"expiresIn"'],
    [POST, { ...HELLO, attachments: [{ content: "private!" }] }, 400, "expected base64"],
    [POST, { ...HELLO, attachments: [{ url: "notes.txt" }] }, 400, "http or https url"],
    [POST, { ...HELLO, idempotencyKey: "a" }, 400, "differ", keyed("b")],
    [POST, HELLO, 400, "empty", keyed("")],
    [`${POST}?wait=perhaps`, HELLO, 400, "true or false"],
    [POST, twoFields, 400, 'one field, "message"'],
    [POST, form(HELLO, new File([], "empty.txt")), 400, "empty"],
    [POST, "--x\r\n", 400, "multipart", { headers: { "content-type": "multipart/form-data; boundary=x" } }],
    [POST, "--x\r\n", 400, "multipart", { headers: { "content-type": "multipart/form-data" } }],
    [POST, { ...HELLO, account: "locl" }, 404, "locl"],
    ["/v1/intents/%E0", undefined, 404, ""],
    ["/v1/intents//retry", { status: "failed" }, 400, '"id"'],
    ["/v1/nothing", undefined, 404, "no such operation"],
    ["/hooks/local", "text=private", 400, "a JSON object"],
    ["/hooks/local", { text: "Hi", sendr: "ada" }, 400, 'Did you mean "sender"?'],
    ["/hooks/local", { fault: { answer: "rest" } }, 400, '"fault.answer" expected reset, hang'],
    ["/hooks/local", { text: "Hi" }, 405, "GET or POST", { method: "DELETE" }],
    ["/hooks/nobody", {}, 404, "no such account"],
    ["/package.json", undefined, 404, "nothing at this path"],
    [POST, HELLO, 405, "POST", { method: "PUT" }],
    [POST, { ...HELLO, text: "a".repeat(500_001) }, 413, "500,000"],
    [POST, " ".repeat(2 * MIB + 1), 413, "2 MiB"],
    [POST, inPieces(3 * MIB), 413, "2 MiB"],
    ["/hooks/local", inPieces(3 * MIB), 413, "2 MiB"],
    [POST, form({ ...HELLO, text: "a".repeat(2 * MIB) }), 413, "2 MiB"],
    [POST, form(HELLO, ...tooMany), 413, "more than 20 files"],
  ]) {
    const answer = await request(path, body, init);
    expect.soft(answer, cause).toEqual(refusal(status, cause));
    expect.soft(answer.body.message).not.toContain("private");
  }
  expect(room.all()).toEqual([]);
});

it("refuses an oversized body from its length, before it is sent", async () => {
  const socket = connect(new URL((await started()).url).port, "127.0.0.1");
  socket.write(
    `POST ${POST} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer ${TOKEN}\r\nContent-Length: 9999999999\r\n\r\n`,
  );
  expect(String(await once(socket, "data"))).toMatch(/^HTTP\/1.1 413/);
  socket.destroy();
});

it("takes a message of 500,000 characters whole", async () => {
  const { request, room } = await started({ account: { maxLength: 100_000 } });
  const text = "😀".repeat(500_000);
  expect((await request(WAIT, { ...HELLO, text })).body.status).toBe("sent");
  expect(room.texts().join("") === text).toBe(true);
});

it("keeps every digit of an id, quoted or not", async () => {
  const { request, room } = await started();
  const ids = ["12345678901234567891", "1700000000.000100", "-1001234567890"];
  for (const quote of ['"', ""]) {
    const [to, threadId, replyToId] = ids.map((id) => quote + id + quote);
    await request(WAIT, `{"account":"local","to":${to},"threadId":${threadId},"replyToId":${replyToId},"text":"Hi"}`);
  }
  expect(room.all().map(({ conversation, threadId, replyToId }) => [conversation, threadId, replyToId])).toEqual([
    ids,
    ids,
  ]);
});

describe("Idempotency-Key", () => {
  it("gives the first result to repeats, at once and after a restart, and 409 to other content", async () => {
    const { request, close, open, room } = await started();
    const answers = await Promise.all(Array.from({ length: 10 }, () => request(WAIT, HELLO, keyed("k"))));
    await close();
    const again = await open();
    answers.push(await again.request(WAIT, { text: "Hello", to: "you", account: "local", idempotencyKey: "k" }));
    expect(answers).toEqual(answers.map(() => answers[0]));
    for (const other of [{ text: "Bye" }, { to: "them" }, { threadId: "1" }]) {
      expect(await again.request(POST, { ...HELLO, ...other }, keyed("k"))).toEqual(refusal(409, answers[0].body.id));
    }
    expect(room.texts()).toEqual(["Hello"]);
  });

  it("tells uploads apart by their bytes", async () => {
    const { request } = await started();
    const upload = async (bytes) => (await request(POST, form(HELLO, new File([bytes], "a")), keyed("k"))).status;
    expect([await upload("one"), await upload("one"), await upload("two")]).toEqual([202, 202, 409]);
  });
});

describe("attachments", () => {
  it("arrive by multipart, base64 or URL, and outlive a restart", async () => {
    const { request, close, open, room } = await started();
    room.fail({ times: 1, answer: { ...REFUSED, kind: "rate_limit", retryAfterMs: 500 } });
    const attachments = [{ name: "a.txt", content: btoa("abc") }, { url: "https://example.org/b.png" }];
    const files = [new File([Buffer.alloc(3 * MIB)], "résumé 報告.pdf"), new File(["x"], "folder/c.txt")];
    expect((await request(POST, form({ ...HELLO, attachments }, ...files))).status).toBe(202);
    await close();
    await open();
    await eventually(() => room.all().length === 5);
    expect(room.all().flatMap(({ file }) => file ?? [])).toEqual([
      { name: "a.txt", size: 3 },
      { url: "https://example.org/b.png" },
      { name: "résumé 報告.pdf", size: 3 * MIB },
      { name: "c.txt", size: 1 },
    ]);
  });

  it("may be 100 MB and no more", async () => {
    const { request, room } = await started();
    const full = new Blob([Buffer.alloc(100 * MIB)]);
    expect(await request(WAIT, form(HELLO, new File([full, "x"], "big")))).toEqual(refusal(413, "100 MB"));
    expect((await request(WAIT, form(HELLO, new File([full], "big")))).body.status).toBe("sent");
    expect(room.all().flatMap(({ file }) => file?.size ?? [])).toEqual([100 * MIB]);
  });

  it("send nothing when an upload is cut off", async () => {
    const { url, request, room } = await started();
    const socket = connect(new URL(url).port, "127.0.0.1").resume();
    const head = `Authorization: Bearer ${TOKEN}\r\nContent-Type: multipart/form-data; boundary=x\r\nContent-Length: 9999`;
    const part = (names, content) => `--x\r\nContent-Disposition: form-data; ${names}\r\n\r\n${content}\r\n`;
    const body = part('name="message"', JSON.stringify(HELLO)) + part('name="file"; filename="a"', "half");
    await once(socket.end(`POST ${POST} HTTP/1.1\r\nHost: x\r\n${head}\r\n\r\n${body}`), "close");
    await request(WAIT, { ...HELLO, text: "Next" });
    expect(room.texts()).toEqual(["Next"]);
  });
});
