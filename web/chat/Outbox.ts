// The visitor's messages that the gateway has not confirmed. They are saved in the browser and sent in order under the same
// id until it does, so a reload or a lost answer neither loses nor repeats one.
import type { ChatPost } from "../../src/channels/web/protocol.js";
import { backoffMs, pause, type Saved } from "./browser.js";
import { asChatError, type ChatApi } from "./ChatApi.js";

export interface Unsent {
  readonly post: ChatPost;
  /** Why the last attempt failed. */
  readonly problem?: string;
  /** It will not be tried again. */
  readonly refused?: boolean;
}

export interface Outbox {
  readonly list: () => ReadonlyArray<Unsent>;
  readonly add: (post: ChatPost) => void;
  readonly remove: (id: string) => void;
  readonly flush: () => void;
}

export interface OutboxParts {
  readonly api: ChatApi;
  readonly saved: Saved;
  readonly signal: AbortSignal;
  readonly onChange: () => void;
  readonly onSent: (post: ChatPost) => void;
}

export const makeOutbox = ({ api, saved, signal, onChange, onSent }: OutboxParts): Outbox => {
  // Read afresh each time, because other tabs share it.
  const list: Outbox["list"] = () => saved.get("outbox") ?? [];
  const save = (items: ReadonlyArray<Unsent>): void => {
    saved.set("outbox", items);
    onChange();
  };
  const remove: Outbox["remove"] = (id) => save(list().filter(({ post }) => post.id !== id));
  const nextPost = (): ChatPost | undefined => list().find(({ refused }) => !refused)?.post;
  let sending = false;

  const flush = async (): Promise<void> => {
    if (sending) return;
    sending = true;
    for (let failures = 0, post = nextPost(); post && !signal.aborted; post = nextPost()) {
      const { id } = post;
      try {
        await api.post(post);
        failures = 0;
        onSent(post);
        remove(id);
      } catch (cause) {
        const { message: problem, isTemporary, retryAfterMs } = asChatError(cause);
        save(list().map((item) => (item.post.id === id ? { ...item, problem, refused: !isTemporary } : item)));
        if (isTemporary) await pause(retryAfterMs || backoffMs(failures++), signal);
      }
    }
    sending = false;
  };

  return {
    list,
    remove,
    flush,
    add: (post) => {
      save([...list(), { post }]);
      void flush();
    },
  };
};
