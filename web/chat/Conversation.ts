// What a chat window shows, kept up to date from the gateway.
import type { ChatLimits, ChatPost, ChatPostResult, WireMessage } from "../../src/channels/web/protocol.js";
import { backoffMs, pause, randomId, type Saved } from "./browser.js";
import { asChatError, type ChatApi, type ChatEvent } from "./ChatApi.js";
import { makeOutbox, type Outbox, type Unsent } from "./Outbox.js";

export interface ConversationState {
  /** Oldest first. */
  readonly messages: ReadonlyArray<WireMessage>;
  readonly unsent: ReadonlyArray<Unsent>;
  /** Where to continue for earlier messages, if there are any. */
  readonly earlier?: number;
  /** Known once the history has loaded. */
  readonly limits?: ChatLimits;
  readonly typing: boolean;
  readonly paused: boolean;
  /** Why the chat is not connected. */
  readonly problem?: string;
}

export interface Conversation {
  readonly state: () => ConversationState;
  readonly subscribe: (listener: () => void) => () => void;
  /** Starts following the chat. Later calls do nothing. */
  readonly connect: () => void;
  readonly close: () => void;
  readonly loadEarlier: () => Promise<void>;
  /** Resolves once the files are uploaded and the message is in the outbox. */
  readonly send: (text: string, files?: ReadonlyArray<File>) => Promise<void>;
  readonly discard: Outbox["remove"];
  readonly press: (press: NonNullable<ChatPost["press"]>) => Promise<ChatPostResult>;
  readonly file: ChatApi["file"];
}

const ATTEMPTS = 5;

export const makeConversation = (api: ChatApi, saved: Saved): Conversation => {
  const lifetime = new AbortController();
  const { signal } = lifetime;
  const listeners = new Set<() => void>();
  const known = new Map<string, WireMessage>();
  /** Confirmed, and shown as they were typed until the stream brings them. */
  const confirmed = new Map<string, Unsent>();
  let state: ConversationState = { messages: [], unsent: [], typing: false, paused: false };
  let cursor: number | undefined;
  let typingTimer: ReturnType<typeof setTimeout> | undefined;
  let connected = false;

  const update = (change: Partial<ConversationState> = {}): void => {
    const { earlier = 0 } = { ...state, ...change };
    // An old message that was edited comes with the new ones. It is shown once its neighbours have loaded.
    const messages = [...known.values()].filter(({ deleted, position }) => !deleted && position >= earlier);
    const unsent = [...confirmed.values(), ...outbox.list()];
    state = { ...state, ...change, unsent, messages: messages.sort((a, b) => a.position - b.position) };
    for (const listener of listeners) listener();
  };
  const onSent = (post: ChatPost): unknown => known.has(post.id) || confirmed.set(post.id, { post });
  const outbox = makeOutbox({ api, saved, signal, onSent, onChange: () => update() });

  const remember = (message: WireMessage): void => {
    if (message.revision > (known.get(message.id)?.revision ?? 0)) known.set(message.id, message);
    confirmed.delete(message.id);
  };
  const showTyping = (ms: number): void => {
    clearTimeout(typingTimer);
    if (ms > 0) typingTimer = setTimeout(() => update({ typing: false }), ms);
    update({ typing: ms > 0 });
  };
  const onEvent = (event: ChatEvent, revision: number | undefined): void => {
    cursor = revision ?? cursor;
    if (event.type === "status") update({ paused: event.data.paused, problem: undefined });
    if (event.type === "typing") showTyping(event.data.ms);
    if (event.type !== "message") return;
    remember(event.data);
    if (event.data.from === "bot") showTyping(0);
    else update();
  };

  const loadHistory = async (before?: number): Promise<number> => {
    const { messages, earlier, limits, after } = await api.history(before);
    messages.forEach(remember);
    update({ earlier, limits });
    return after;
  };

  // Browsers allow few connections to one host, so a hidden tab gives up its stream and catches up when it is shown.
  const follow = async (): Promise<void> => {
    for (let failures = 0; !signal.aborted; ) {
      const attempt = new AbortController();
      const interrupt = (): void => attempt.abort();
      document.addEventListener("visibilitychange", interrupt, { signal: attempt.signal });
      signal.addEventListener("abort", interrupt, { signal: attempt.signal });
      let waitMs = document.hidden ? 60_000 : 0;
      try {
        cursor ??= await loadHistory();
        if (!document.hidden && !attempt.signal.aborted) {
          await api.follow(cursor, attempt.signal, (event, revision) => {
            failures = 0;
            onEvent(event, revision);
          });
        }
      } catch (cause) {
        const { message, retryAfterMs } = asChatError(cause);
        if (!attempt.signal.aborted) update({ problem: message });
        waitMs = retryAfterMs;
      }
      await pause(waitMs || backoffMs(failures++), attempt.signal);
      interrupt();
    }
  };

  /** For requests that are safe to repeat, and whose outcome the person is waiting to see. */
  const persistently = async <A>(request: () => Promise<A>): Promise<A> => {
    for (let attempt = 1; ; attempt++) {
      try {
        return await request();
      } catch (cause) {
        const error = asChatError(cause);
        if (attempt === ATTEMPTS || (error.status !== 0 && error.status < 500)) throw error;
        await pause(backoffMs(attempt), signal);
      }
    }
  };

  const upload = async (file: File): Promise<NonNullable<ChatPost["files"]>[number]> => {
    const id = randomId();
    const partBytes = state.limits?.filePartBytes ?? 2 ** 20;
    for (let index = 0; index === 0 || index * partBytes < file.size; index++) {
      await persistently(() => api.putFilePart(id, index, file.slice(index * partBytes, (index + 1) * partBytes)));
    }
    return { id, name: file.name, type: file.type, size: file.size };
  };

  return {
    state: () => state,
    subscribe: (listener) => {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
    connect: () => {
      if (connected) return;
      connected = true;
      update();
      outbox.flush();
      void follow();
    },
    close: () => lifetime.abort(),
    loadEarlier: async () => void (await persistently(() => loadHistory(state.earlier))),
    send: async (text, files = []) => {
      const uploaded = [];
      for (const file of files) uploaded.push(await upload(file));
      outbox.add({ id: randomId(), text, files: uploaded });
    },
    discard: outbox.remove,
    press: (press) => {
      const id = randomId();
      return persistently(() => api.post({ id, press }));
    },
    file: (id) => persistently(() => api.file(id)),
  };
};
