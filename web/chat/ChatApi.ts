// The web channel's HTTP protocol, from the browser's side.
import { createParser } from "eventsource-parser";
import type { ChatEvents, ChatHistory, ChatPost, ChatPostResult } from "../../src/channels/web/protocol.js";

export interface ChatEndpoint {
  /** The account's webhook address, with any query that every request needs. */
  readonly url: URL;
  /** Asked at each request, so that a site can renew a token. */
  readonly token: () => string;
}

class ChatError extends Error {
  constructor(
    message: string,
    /** Zero if there was no answer. */
    readonly status: number,
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }

  /** Whether the same request may succeed later. A renewed token cures a 401. */
  get isTemporary(): boolean {
    return [0, 401, 408, 429].includes(this.status) || this.status >= 500;
  }
}

export const asChatError = (error: unknown): ChatError =>
  error instanceof ChatError ? error : new ChatError("The chat cannot be reached.", 0);

export type ChatEvent = { [Type in keyof ChatEvents]: { type: Type; data: ChatEvents[Type] } }[keyof ChatEvents];

export interface ChatApi {
  readonly history: (before: number | undefined) => Promise<ChatHistory>;
  readonly post: (post: ChatPost) => Promise<ChatPostResult>;
  readonly putFilePart: (fileId: string, index: number, part: Blob) => Promise<unknown>;
  readonly file: (fileId: string) => Promise<Blob>;
  /** Resolves when the server ends the stream. */
  readonly follow: (
    after: number,
    signal: AbortSignal,
    onEvent: (event: ChatEvent, revision: number | undefined) => void,
  ) => Promise<void>;
}

const ANSWER_WITHIN_MS = 30_000;
/** The server writes at least every 25 s. */
const SILENCE_MS = 60_000;

type Query = Readonly<Record<string, string | number | undefined>>;

export const makeChatApi = ({ url, token }: ChatEndpoint): ChatApi => {
  const request = async (query: Query, init: RequestInit = {}): Promise<Response> => {
    const target = new URL(url);
    for (const [name, value] of Object.entries(query))
      if (value !== undefined) target.searchParams.set(name, `${value}`);
    const headers = { ...init.headers, authorization: `Bearer ${token()}` };
    const response = await fetch(target, { credentials: "omit", cache: "no-store", ...init, headers });
    if (response.ok) return response;
    const { message = `The chat answered with HTTP ${response.status}.` } = await response.json().catch(() => ({}));
    throw new ChatError(message, response.status, Number(response.headers.get("retry-after")) * 1000 || 0);
  };
  const json = async <A>(query: Query, init?: RequestInit): Promise<A> =>
    (await request(query, { ...init, signal: AbortSignal.timeout(ANSWER_WITHIN_MS) })).json();

  return {
    history: (before) => json({ before }),
    post: (post) =>
      json({}, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(post) }),
    putFilePart: (file, part, body) => request({ file, part }, { method: "PUT", body }),
    file: async (file) => (await request({ file })).blob(),
    follow: async (after, signal, onEvent) => {
      const connection = new AbortController();
      const abort = (): void => connection.abort();
      let watchdog = setTimeout(abort, SILENCE_MS);
      signal.addEventListener("abort", abort);
      try {
        const { body } = await request(
          { after },
          { headers: { accept: "text/event-stream" }, signal: connection.signal },
        );
        const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
        const parser = createParser({
          onEvent: ({ event, data, id }) =>
            onEvent({ type: event, data: JSON.parse(data) } as ChatEvent, id === undefined ? undefined : Number(id)),
        });
        for (let chunk = await reader?.read(); chunk?.value !== undefined; chunk = await reader?.read()) {
          clearTimeout(watchdog);
          watchdog = setTimeout(abort, SILENCE_MS);
          parser.feed(chunk.value);
        }
      } finally {
        clearTimeout(watchdog);
        signal.removeEventListener("abort", abort);
        abort();
      }
    },
  };
};
