const MAX_HELD_BYTES = 64 * 1024;

export interface ChunkBatcher {
  readonly push: (chunk: Buffer) => void;
  /** Passes on what is held, and stops the timer. */
  readonly end: () => void;
}

/** Passes a chunk on at once if none has come for `ms`. Those that follow it are joined, and passed on every `ms`. */
export const makeChunkBatcher = (ms: number, passOn: (bytes: Buffer) => void): ChunkBatcher => {
  const held: Array<Buffer> = [];
  let heldBytes = 0;
  let timer: NodeJS.Timeout | undefined;

  const flush = (): void => {
    if (heldBytes === 0) return;
    const bytes = Buffer.concat(held.splice(0), heldBytes);
    heldBytes = 0;
    passOn(bytes);
  };
  const tick = (): void => {
    timer = heldBytes === 0 ? undefined : timer?.refresh();
    flush();
  };

  return {
    push: (chunk) => {
      held.push(chunk);
      heldBytes += chunk.length;
      if (timer && heldBytes < MAX_HELD_BYTES) return;
      timer ??= setTimeout(tick, ms);
      flush();
    },
    end: () => {
      clearTimeout(timer);
      flush();
    },
  };
};
