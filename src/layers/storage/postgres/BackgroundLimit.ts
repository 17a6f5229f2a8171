// The pool serves statements in the order in which they came, so each of a reply's reads would wait for all those of a
// backlog. Background reads queue here instead, which leaves some connections free.
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import { currentBackground, type OnWait } from "../../../services/ports/store/BackgroundReads.js";
import type { StoreError } from "../../../services/ports/store/StoreError.js";
import { afterExit } from "../../../services/runtime/Finally.js";
import type { Execute, Rows } from "../Database.js";

type Statement = ReturnType<Execute>;

export const limitingBackground = (execute: Execute, limit: number): Execute => {
  const waiting = new Set<() => void>();
  let running = 0;

  /** After a failure all go at once. One by one, each would wait out its own time-out while the database is down. */
  const startWaiting = (all: boolean): void => {
    for (const start of waiting) {
      if (!all && running >= limit) return;
      start();
    }
  };

  const queued = (statement: Statement, onWait: OnWait): Statement =>
    Effect.uninterruptibleMask((restore) => {
      const started = Effect.unsafeMakeLatch(false);
      const start = (): void => {
        if (!waiting.delete(start)) return;
        running++;
        started.unsafeOpen();
      };
      waiting.add(start);
      if (running < limit) start();
      else onWait(start);
      return afterExit(restore(started.whenOpen(statement)), (exit) => {
        if (!waiting.delete(start)) running--;
        startWaiting(Exit.isFailure(exit) && !Exit.isInterrupted(exit));
      });
    });

  return (sql, params, mode) =>
    Effect.withFiberRuntime<Rows, StoreError>((fiber) => {
      const onWait = fiber.getFiberRef(currentBackground);
      const statement = execute(sql, params, mode);
      return onWait ? queued(statement, onWait) : statement;
    });
};
