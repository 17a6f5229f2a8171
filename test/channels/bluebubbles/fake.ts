// BlueBubbles Server 1.9, over a Messages database.
import * as Effect from "effect/Effect";

export const ALICE = "+15550000002";
export const CHAT = `iMessage;-;${ALICE}`;
export const PASSWORD = "pass word&1";
export const HOOK = { webhookSecret: "hush", webhookUrl: "https://gateway.example/hooks/a" };

const TAPBACKS = ["love", "like", "dislike", "laugh", "emphasize", "question"];

const ok = (data) => ({ json: { status: 200, message: "Success", data } });
export const refused = (status, message, data) => ({ status, json: { status, error: { message }, data } });

export const bluebubblesPlatform = (config = {}, privateApi = true) =>
  Effect.map(Effect.clock, (clock) => {
    const fake = { rows: [], answers: [], hooks: [], sends: [], afterSend: undefined };
    const [reactions, violations] = [[], []];
    let typing = 0;
    const must = (kept, rule) => kept || violations.push(rule);
    const rowOf = (guid) => fake.rows.find((row) => row.guid === guid);

    const insert = (fields) => {
      const originalROWID = fake.rows.length + 1;
      fake.rows.push({
        ...{ originalROWID, guid: `GUID-${originalROWID}`, dateCreated: clock.unsafeCurrentTimeMillis(), error: 0 },
        ...{
          isFromMe: false,
          handle: { address: ALICE, service: "iMessage" },
          chats: [{ guid: CHAT, displayName: "" }],
        },
        ...{ text: null, attachments: [], threadOriginatorGuid: null, associatedMessageGuid: null, ...fields },
      });
      return fake.rows.at(-1);
    };
    const hookFor = (data, type = "new-message") => ({ query: { secret: HOOK.webhookSecret }, body: { type, data } });

    const hasChat = (guid) => fake.rows.some(({ chats }) => chats[0]?.guid === guid);
    const send = (body, fields) => {
      const { chatGuid, tempGuid, method, selectedMessageGuid = null } = body;
      fake.sends.push(body);
      must(chatGuid.includes(";") && tempGuid, "a send needs a chat's guid and a tempGuid");
      must(privateApi || (method === "apple-script" && !selectedMessageGuid), "the Private API is off");
      if (fake.answers.length > 0) return fake.answers.shift();
      const guid = fake.macOS >= 26 ? chatGuid.replace(/^\w+/, "any") : chatGuid;
      if (chatGuid.startsWith("any") && !hasChat(guid)) return refused(500, "AppleScript error -1700");
      const row = insert({ ...fields, isFromMe: true, chats: [{ guid }], threadOriginatorGuid: selectedMessageGuid });
      // The server waits for a row in the chat that it was asked for.
      if (guid !== chatGuid) return "hang";
      return fake.afterSend?.(row, tempGuid) ?? ok({ ...row, tempGuid });
    };
    const query = ({ where = [], after = 0, sort, offset = 0, limit }) => {
      const matches = (row, { statement, args }) => {
        if (statement === "message.ROWID > :row") return row.originalROWID > args.row;
        must(/date_edited > :never OR message.date_retracted/.test(statement) && !(fake.macOS < 13), "no such column");
        return row.dateEdited > args.never || row.dateRetracted > args.never;
      };
      must(limit <= 1000, "too many rows");
      const rows = fake.rows
        // The server's inner join leaves out a row that has no chat yet.
        .filter((row) => row.chats.length > 0)
        .filter((row) => row.dateCreated >= after && where.every((clause) => matches(row, clause)))
        .sort((a, b) => a.dateCreated - b.dateCreated);
      return ok((sort === "DESC" ? rows.reverse() : rows).slice(offset, offset + limit));
    };
    const route = ({ method, url, body }) => {
      if (url.searchParams.get("password") !== PASSWORD) return refused(401, "Unauthorized");
      const call = `${method} ${decodeURIComponent(url.pathname).replace("/api/v1/", "")}`;
      if (call === "GET server/info") {
        return ok({
          os_version: `${fake.macOS ?? 15}.1`,
          detected_icloud: "me@example.com",
          private_api: privateApi,
          helper_connected: privateApi,
        });
      }
      if (call.startsWith("GET chat/")) return hasChat(call.slice(9)) ? ok({}) : refused(404, "Chat does not exist!");
      if (call === "POST contact/query")
        return ok(body.addresses.includes(ALICE) ? [{ displayName: "Alice Liddell" }] : []);
      if (call === "POST webhook") return ok(fake.hooks.push(body));
      if (call === "POST message/query") return query(body);
      if (call === "POST message/text") return must(body.message, "no text") && send(body, { text: body.message });
      if (call === "POST message/attachment")
        return send(body, { attachments: [{ guid: "FILE", transferName: body.name }] });
      if (call === "GET attachment/FILE/download") return { body: "bytes" };
      if (call.startsWith("GET message/"))
        return rowOf(call.slice(12)) ? ok(rowOf(call.slice(12))) : refused(404, "No");
      must(privateApi, "the Private API is off");
      if (call === `POST chat/${CHAT}/typing`) return ok(typing++);
      must(call === "POST message/react" && TAPBACKS.includes(body.reaction) && rowOf(body.selectedMessageGuid), call);
      return ok(reactions.push(body));
    };
    return Object.assign(fake, {
      insert,
      hookFor,
      config: { apiUrl: "http://mac.test:1234", token: PASSWORD, ...config },
      to: ALICE,
      transports: { http: (request) => Effect.sync(() => route(request)) },
      say: (text) =>
        Effect.map(
          Effect.sync(() => insert({ text })),
          (row) => config.webhookSecret && hookFor(row),
        ),
      visible: () =>
        fake.rows
          .filter(({ isFromMe }) => isFromMe)
          .map((row) => ({
            text: row.text ?? "",
            replyToId: row.threadOriginatorGuid,
            hasFile: row.attachments.length > 0,
          })),
      reactions: () => reactions,
      typing: () => typing,
      violations: () => violations,
    });
  });
