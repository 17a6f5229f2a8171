import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { asChatError } from "./ChatApi.js";
import type { Conversation, ConversationState } from "./Conversation.js";

export const useConversation = (conversation: Conversation): ConversationState => {
  const [, setSeen] = useState<ConversationState>();
  useLayoutEffect(() => {
    const refresh = (): void => setSeen(conversation.state());
    refresh();
    return conversation.subscribe(refresh);
  }, [conversation]);
  return conversation.state();
};

export interface Action {
  /** Does nothing while an earlier run is going, so a double click counts once. */
  readonly run: (work: () => Promise<unknown>) => void;
  readonly busy: boolean;
  /** Why the last run failed. It stays until the next. */
  readonly problem: string | undefined;
  readonly setProblem: (problem: string | undefined) => void;
}

export const useAction = (): Action => {
  const running = useRef(false);
  const [busy, setBusy] = useState(false);
  const [problem, setProblem] = useState<string>();
  const run: Action["run"] = (work) => {
    if (running.current) return;
    running.current = true;
    setBusy(true);
    setProblem(undefined);
    work()
      .catch((cause) => setProblem(asChatError(cause).message))
      .finally(() => {
        running.current = false;
        setBusy(false);
      });
  };
  return { run, busy, problem, setProblem };
};

export interface Scrolling {
  readonly scroller: RefObject<HTMLDivElement>;
  readonly toEnd: () => void;
  /** Keeps the view still when the content next grows, for messages that are added above it. */
  readonly holdPosition: () => void;
}

/** Follows new content only while the reader is at the end, and never in the middle of a click or a selection. */
export const useFollowEnd = (): Scrolling => {
  const scroller = useRef<HTMLDivElement>(null);
  const growsAbove = useRef(false);
  useEffect(() => {
    const element = scroller.current;
    if (!element?.firstElementChild) return;
    const listening = new AbortController();
    let [end, pressed] = [0, false];
    const follow = (): void => {
      if (pressed) return;
      const newEnd = element.scrollHeight - element.clientHeight;
      if (growsAbove.current) element.scrollTop += newEnd - end;
      else if (element.scrollTop >= end - 2) element.scrollTop = newEnd;
      growsAbove.current = false;
      end = newEnd;
    };
    const press = (): void => {
      pressed = true;
    };
    const release = (): void => {
      pressed = false;
      // After the click that this release makes.
      setTimeout(follow);
    };
    element.addEventListener("pointerdown", press, listening);
    for (const type of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(type, release, listening);
    const observer = new ResizeObserver(follow);
    observer.observe(element);
    observer.observe(element.firstElementChild);
    return () => {
      observer.disconnect();
      listening.abort();
    };
  }, []);
  return {
    scroller,
    toEnd: () => scroller.current?.scrollTo(0, scroller.current.scrollHeight),
    holdPosition: () => {
      growsAbove.current = true;
    },
  };
};
