import * as Effect from "effect/Effect";

const PROGRESS_LINES = 5;
const PROGRESS_LINE_LENGTH = 200;

/** The newest text and progress lines of an agent. A preview shows these and skips the states in between. */
export interface LatestOutput {
  readonly setText: (text: string) => void;
  readonly addProgress: (line: string) => void;
  readonly changed: Effect.Latch;
  /** Whether text has come since this was last asked. */
  readonly hasGrown: () => boolean;
  readonly read: () => { readonly text: string; readonly progress: ReadonlyArray<string> };
}

export const makeLatestOutput = (): LatestOutput => {
  const changed = Effect.unsafeMakeLatch(false);
  let text = "";
  let progress: ReadonlyArray<string> = [];
  // Progress is shown under the text only until more text arrives.
  let progressIsNewer = false;
  let grown = false;
  return {
    changed,
    hasGrown: () => {
      const result = grown;
      grown = false;
      return result;
    },
    read: () => ({ text, progress: progressIsNewer || text === "" ? progress : [] }),
    setText: (next) => {
      text = next;
      grown ||= next !== "";
      progressIsNewer = false;
      changed.unsafeOpen();
    },
    addProgress: (line) => {
      const short = [
        ...line
          .slice(0, 2 * PROGRESS_LINE_LENGTH)
          .replace(/\s+/g, " ")
          .trim(),
      ].slice(0, PROGRESS_LINE_LENGTH);
      progress = [...progress, short.join("")].slice(-PROGRESS_LINES);
      progressIsNewer = true;
      changed.unsafeOpen();
    },
  };
};
