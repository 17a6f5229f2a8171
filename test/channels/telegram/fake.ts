// A strict Bot API. Give `http` to fakeTransports, under TestClock, or to serveFake.
import * as Clock from "effect/Clock";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type { FakeHttp } from "../../../src/testing/transport/index.js";
import { checkKeyboard, checkText, Refusal, refuse, specFaults } from "./rules.js";

export const TOKEN = "4242:fake-token";
export const BOT = { id: 4242, is_bot: true, first_name: "Waybill", username: "waybill_bot" };
export const ALICE = { id: 1001, is_bot: false, first_name: "Alice", username: "alice" };

const MEGABYTE = 1024 * 1024;
const RICH_TAGS = /^<\/?(p|br|h[1-6]|strong|em|del|code|pre|a|[uo]l|li|blockquote|hr|table|t[rhd]|img)$/;
const FORM_TEXT_FIELDS = ["caption", "parse_mode"];

export interface Fault {
  /** Left out, any method that posts a message. */
  method?: string;
  when?: (params) => boolean;
  /** Once unless said otherwise. */
  times?: number;
  /** The request takes effect before the fault. */
  accepted?: boolean;
  answer: "refuse" | "reset" | "hang" | { status: number; description?: string; retryAfter?: number };
}

const refusalResponse = ({ code, description, parameters }: Refusal) => ({
  status: code,
  json: { ok: false, error_code: code, description, parameters },
});

const play = ({ answer }: Fault) => {
  if (answer === "hang") return Effect.never;
  if (typeof answer === "string") return Effect.succeed(answer);
  const {
    status,
    retryAfter,
    description = retryAfter ? `Too Many Requests: retry after ${retryAfter}` : "Error",
  } = answer;
  return Effect.succeed(refusalResponse(new Refusal(status, description, retryAfter && { retry_after: retryAfter })));
};

const paramsOf = ({ headers, body = {} }) => {
  if (headers["content-type"]?.includes("json")) return body;
  const isJson = (name, value) =>
    typeof value === "string" && !FORM_TEXT_FIELDS.includes(name) && !value.startsWith("@");
  return Object.fromEntries(
    Object.entries(body).map(([name, value]) => [name, isJson(name, value) ? JSON.parse(value) : value]),
  );
};

/** Any numeric chat exists until `chat` says otherwise; a topic exists once it is listed or someone has spoken in it. */
export const makeTelegramFake = ({ token = TOKEN, bot = BOT } = {}) => {
  const chats = new Map();
  const files = new Map();
  const faults: Array<Fault> = [];
  let queue = [];
  let nextUpdateId = 1000;
  let waitingPoll: Deferred.Deferred<void, Refusal> | undefined;

  /** A chat's state, to read or change: `topics`, `blocked`, `missing`, `movedTo`, `draft`, `typing`. */
  const chat = (id) => {
    if (!chats.has(String(id))) chats.set(String(id), { messages: [], lastId: 0, topics: new Set(), typing: 0 });
    return chats.get(String(id));
  };
  const chatJson = (id) => ({ id: Number(id), type: Number(id) > 0 ? "private" : "supergroup" });

  const reach = ({ chat_id: id, message_thread_id: topic }) => {
    const found = chat(id);
    if (found.missing || !/^-?\d+$/.test(id)) refuse("chat not found");
    if (found.blocked) throw new Refusal(403, "Forbidden: bot was blocked by the user");
    if (found.movedTo) {
      throw new Refusal(400, "Bad Request: group chat was upgraded to a supergroup chat", {
        migrate_to_chat_id: found.movedTo,
      });
    }
    if (topic !== undefined && !found.topics.has(topic)) refuse("message thread not found");
    return found;
  };
  const find = (params, id, purpose) =>
    reach(params).messages.find((message) => message.id === id) ?? refuse(`message to ${purpose} not found`);

  const richOf = ({ html }) => {
    const unknown = html.match(/<\/?(\w+)/g).find((tag) => !RICH_TAGS.test(tag));
    if (unknown) refuse(`can't parse rich message: ${unknown} is not supported`);
    return { text: html.replace(/<[^>]+>/g, " ").trim(), entities: undefined, html };
  };
  const textOf = (params) => {
    if (params.rich_message) return richOf(params.rich_message);
    if (!params.text?.trim()) refuse("message text is empty");
    checkText(params.text, params.entities, params, 4096, "message is too long");
    return { text: params.text, entities: params.entities, html: undefined };
  };
  const captionOf = (params) => {
    checkText(params.caption ?? "", params.caption_entities, params, 1024, "message caption is too long");
    return { text: params.caption ?? "", entities: params.caption_entities };
  };

  const post = (params, content) => {
    const place = reach(params);
    const replyTo = params.reply_parameters && find(params, params.reply_parameters.message_id, "be replied").id;
    checkKeyboard(params.reply_markup);
    const { message_thread_id: threadId, disable_notification: silent = false, reply_markup: keyboard } = params;
    place.messages.push({
      id: ++place.lastId,
      fromBot: true,
      threadId,
      replyTo,
      silent,
      keyboard,
      edits: 0,
      ...content,
    });
    place.draft = undefined;
    return { message_id: place.lastId, from: bot, chat: chatJson(params.chat_id), text: content.text };
  };
  const postMedia = (field, maxBytes) => (params) => {
    const file = params[field];
    if (file.size === 0) refuse("file must be non-empty");
    if (file.size > maxBytes) throw new Refusal(413, "Request Entity Too Large");
    return post(params, { ...captionOf(params), media: { field, file } });
  };
  const edit = (read, ofMedia) => (params) => {
    const message = find(params, params.message_id, "edit");
    if (!message.fromBot) refuse("message can't be edited");
    if (Boolean(message.media) !== ofMedia)
      refuse(`there is no ${ofMedia ? "caption" : "text"} in the message to edit`);
    checkKeyboard(params.reply_markup);
    const next = { ...read(params), keyboard: params.reply_markup };
    if (Object.entries(next).every(([key, value]) => JSON.stringify(message[key]) === JSON.stringify(value))) {
      refuse("message is not modified: specified new message content and reply markup are exactly the same");
    }
    Object.assign(message, next, { edits: message.edits + 1 });
    return { message_id: message.id, chat: chatJson(params.chat_id) };
  };

  const getUpdates = ({ offset, timeout = 0, limit = 100 }) =>
    Effect.gen(function* () {
      if (fake.webhook)
        return yield* Effect.fail(new Refusal(409, "Conflict: can't use getUpdates method while webhook is active"));
      if (waitingPoll)
        yield* Deferred.fail(waitingPoll, new Refusal(409, "Conflict: terminated by other getUpdates request"));
      // An offset more than ten past the tail is ignored.
      if (offset <= nextUpdateId + 10) queue = queue.filter((update) => update.update_id >= offset);
      if (queue.length === 0 && timeout > 0) {
        waitingPoll = yield* Deferred.make();
        yield* Effect.timeoutOption(waitingPoll, timeout * 1000);
      }
      return queue.slice(0, limit);
    });

  const posting = {
    sendMessage: (params) => post(params, textOf(params)),
    sendRichMessage: (params) => post(params, textOf(params)),
    sendPhoto: postMedia("photo", 10 * MEGABYTE),
    sendDocument: postMedia("document", 50 * MEGABYTE),
    sendVoice: postMedia("voice", 50 * MEGABYTE),
    sendAudio: postMedia("audio", 50 * MEGABYTE),
    sendVideo: postMedia("video", 50 * MEGABYTE),
    sendPoll: (params) => {
      const options = params.options.map(({ text }) => text);
      if (options.length < 1 || options.length > 12) refuse("poll can't have more than 12 options");
      if (params.question.length > 300 || options.some((text) => text.length > 100)) refuse("poll text is too long");
      return post(params, { text: params.question, poll: { options, multiple: params.allows_multiple_answers } });
    },
  };
  const methods = {
    ...posting,
    getMe: () => bot,
    getUpdates,
    setMyCommands: ({ commands }) => {
      if (commands.some(({ command }) => !/^[a-z0-9_]{1,32}$/.test(command))) refuse("BOT_COMMAND_INVALID");
      fake.commands = commands;
    },
    deleteMyCommands: () => void fake.commands.splice(0),
    answerGuestQuery: ({ guest_query_id: id, result: { input_message_content: content } }) => {
      if (fake.guestAnswers.has(`inline-${id}`))
        refuse("query is too old and response timeout expired or query ID is invalid");
      fake.guestAnswers.set(`inline-${id}`, textOf({ ...content, text: content.message_text }));
      return { inline_message_id: `inline-${id}` };
    },
    editMessageText: (params) => {
      const { inline_message_id: id } = params;
      if (id === undefined) return edit(textOf, false)(params);
      if (!fake.guestAnswers.has(id)) refuse("MESSAGE_ID_INVALID");
      fake.guestAnswers.set(id, textOf(params));
    },
    editMessageCaption: edit(captionOf, true),
    setWebhook: (params) => {
      if (!params.url.startsWith("https://")) refuse("bad webhook: An HTTPS URL must be provided for webhook");
      fake.webhook = params;
    },
    deleteMessage: (params) => {
      const { messages } = reach(params);
      messages.splice(messages.indexOf(find(params, params.message_id, "delete")), 1);
    },
    setMessageReaction: (params) => {
      const [{ emoji }] = params.reaction;
      if (!["❤", "👍", "👎", "🔥", "🎉", "👀", "🤔", "👌"].includes(emoji)) refuse("REACTION_INVALID");
      find(params, params.message_id, "react").reaction = emoji;
    },
    sendChatAction: (params) => {
      reach(params).typing += 1;
    },
    sendMessageDraft: (params) => {
      if (!(params.chat_id > 0)) refuse("TEXTDRAFT_PEER_INVALID");
      if (!params.draft_id) refuse("RANDOM_ID_INVALID");
      reach(params).draft = { id: params.draft_id, ...textOf(params) };
    },
    answerCallbackQuery: ({ callback_query_id: id }) => void fake.answeredPresses.push(id),
    getFile: ({ file_id: id }) => {
      const bytes = files.get(id) ?? refuse("invalid file_id");
      if (bytes.length > 20 * MEGABYTE) refuse("file is too big");
      return { file_id: id, file_size: bytes.length, file_path: `documents/${id}` };
    },
  };

  const run = (method, params) =>
    Effect.suspend(() => {
      const wrong = specFaults(method, params);
      fake.violations.push(...wrong.map((fault) => `${method}: ${fault}`));
      if (wrong.length > 0) refuse(wrong.join(", "));
      const result = methods[method](params) ?? true;
      return Effect.isEffect(result) ? result : Effect.succeed(result);
    }).pipe(
      Effect.catchAllDefect((thrown) => (thrown instanceof Refusal ? Effect.fail(thrown) : Effect.die(thrown))),
      Effect.tap(() => fake.onAccepted?.(method, params) ?? Effect.void),
      Effect.match({ onFailure: refusalResponse, onSuccess: (result) => ({ json: { ok: true, result } }) }),
    );

  const takeFault = (method, params) => {
    const fault = faults.find(
      (each) =>
        each.times > 0 && (each.method ? each.method === method : method in posting) && (each.when?.(params) ?? true),
    );
    if (fault) fault.times -= 1;
    return fault;
  };

  const http: FakeHttp = (request) =>
    Effect.gen(function* () {
      const [, isFile, given, method] = /^(\/file)?\/bot(\d+:[^/]+)\/(.+)$/.exec(request.url.pathname) ?? [];
      if (given !== undefined && given !== token) return refusalResponse(new Refusal(401, "Unauthorized"));
      const file = isFile && files.get(method.replace("documents/", ""));
      if (file) return { body: file };
      if (!Object.hasOwn(methods, method)) return refusalResponse(new Refusal(404, "Not Found"));
      const params = paramsOf(request);
      fake.calls.push({ method, params, at: yield* Clock.currentTimeMillis });
      const fault = takeFault(method, params);
      if (fault === undefined) return yield* run(method, params);
      if (fault.accepted) yield* run(method, params);
      return yield* play(fault);
    });

  /** Queues any update, and returns it, for posting to a webhook. */
  const push = (content) => {
    const update = { update_id: nextUpdateId++, ...content };
    queue.push(update);
    if (waitingPoll) Deferred.unsafeDone(waitingPoll, Exit.void);
    return update;
  };

  const fake = {
    http,
    chat,
    push,
    /** Every request that bore the right token, faulted ones too. */
    calls: [],
    /** Departures from the published API. Each was refused as well. */
    violations: [],
    answeredPresses: [],
    /** By inline message id. */
    guestAnswers: new Map(),
    commands: [],
    /** What `setWebhook` was given. */
    webhook: undefined,
    /** `(method, params)`, between a request's taking effect and its answer. An Effect or promise that it returns is awaited. */
    onAccepted: undefined,
    fail: (fault: Fault) => void faults.push({ times: 1, ...fault }),
    /** The bot's messages as the chat shows them now. */
    visible: (chatId) => chat(chatId).messages.filter((message) => message.fromBot),
    texts: (chatId) => fake.visible(chatId).map((message) => message.text),
    /** Updates that no offset has acknowledged. */
    unacknowledged: () => queue,
    restartUpdateIds: (from) => {
      nextUpdateId = from;
    },
    addFile: (id, bytes) => void files.set(id, bytes),
    /** Someone writes. `fields` are laid over the message; it has no `date` unless they give one. */
    say: (text, { from = ALICE, chatId = from.id, threadId = undefined, ...fields } = {}) => {
      const place = chat(chatId);
      place.messages.push({ id: ++place.lastId, text, threadId });
      if (threadId !== undefined) place.topics.add(threadId);
      const topic = threadId && { message_thread_id: threadId, is_topic_message: true };
      return push({ message: { message_id: place.lastId, from, chat: chatJson(chatId), text, ...topic, ...fields } });
    },
    /** Someone presses the button with this label, on the latest message that has it. */
    press: (chatId, label, from = ALICE) => {
      const buttonOn = ({ keyboard }) => keyboard?.inline_keyboard.flat().find(({ text }) => text === label);
      const shown = fake.visible(chatId).findLast(buttonOn);
      const topic = shown.threadId && { message_thread_id: shown.threadId, is_topic_message: true };
      const message = { message_id: shown.id, chat: chatJson(chatId), ...topic };
      return push({
        callback_query: { id: `press-${nextUpdateId}`, from, message, data: buttonOn(shown).callback_data },
      });
    },
  };
  return fake;
};
