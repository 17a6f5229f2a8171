import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Queue from "effect/Queue";

const MAX_WAITING = 256;
const MAX_WAITING_BYTES = 1024 * 1024;

export interface Pausable {
  pause(): unknown;
  resume(): unknown;
}

/** Carries bytes from callbacks to a fiber. */
export interface Inbound<End> {
  readonly push: (bytes: Buffer, source?: Pausable) => void;
  /** Only the first end counts. */
  readonly end: (end: End) => void;
  readonly isOpen: () => boolean;
  /** Fails with the end once all before it is taken, and from then on. */
  readonly take: Effect.Effect<Buffer, End>;
  /** Like repeating `take` until `consume` returns false, but bytes are handed over as they arrive, without waking a fiber. */
  readonly takeWhile: (consume: (bytes: Buffer) => boolean) => Effect.Effect<void, End>;
}

/** It is bounded by pausing the source while too much waits, so nothing is dropped. */
export const makeInbound = <End>(): Effect.Effect<Inbound<End>> =>
  Effect.map(Queue.unbounded<Exit.Exit<Buffer, End>>(), (queue) => {
    let open = true;
    let waiting = 0;
    let waitingBytes = 0;
    let paused: Pausable | undefined;
    const isFull = (): boolean => waiting >= MAX_WAITING || waitingBytes >= MAX_WAITING_BYTES;
    let reader:
      | { readonly consume: (bytes: Buffer) => boolean; readonly resume: (next: Effect.Effect<void, End>) => void }
      | undefined;

    const release = (next: Effect.Effect<void, End>): void => {
      const resume = reader?.resume;
      reader = undefined;
      resume?.(next);
    };

    const takeWhile: Inbound<End>["takeWhile"] = (consume) =>
      Effect.async<void, End>((resume) => {
        if (waiting > 0 || !open)
          resume(Effect.flatMap(inbound.take, (bytes) => (consume(bytes) ? takeWhile(consume) : Effect.void)));
        else reader = { consume, resume };
        return Effect.sync(() => release(Effect.void));
      });

    const inbound: Inbound<End> = {
      takeWhile,
      isOpen: () => open,
      push: (bytes, source) => {
        if (!open) return;
        if (reader) {
          try {
            if (!reader.consume(bytes)) release(Effect.void);
          } catch (defect) {
            release(Effect.die(defect));
          }
          return;
        }
        waiting += 1;
        waitingBytes += bytes.length;
        if (isFull()) {
          paused = source;
          source?.pause();
        }
        queue.unsafeOffer(Exit.succeed(bytes));
      },
      end: (end) => {
        if (!open) return;
        open = false;
        queue.unsafeOffer(Exit.fail(end));
        release(Effect.fail(end));
      },
      take: Effect.flatMap(queue.take, (next) => {
        if (Exit.isFailure(next)) {
          queue.unsafeOffer(next);
          return next;
        }
        waiting -= 1;
        waitingBytes -= next.value.length;
        if (paused && !isFull()) {
          const source = paused;
          paused = undefined;
          source.resume();
        }
        return next;
      }),
    };
    return inbound;
  });
