// Narrows down a turn that keeps killing the process, while the turns that were merely running beside it go on.
import * as Context from "effect/Context";
import { constVoid } from "effect/Function";
import type { InboxRecord } from "../../domain/inbox/InboxRecord.js";

export const MAX_TURN_ATTEMPTS = 5;
const SUSPECT_AFTER_INTERRUPTIONS = 2;

/**
 * How many suspects may run at once in the gateway, by the attempts that each has left. Every crash thus touches fewer
 * of them, and no turn spends its last attempt beside another's last.
 */
const LIMITS: Readonly<Record<number, number>> = { 3: 128, 2: 16, 1: 1 };

export interface CrashIsolationService {
  /** Returns the function that ends the turn's isolation, or nothing if it must wait. `onRoom` then says when to ask again. */
  readonly tryEnter: (record: InboxRecord, onRoom: () => void) => (() => void) | undefined;
}

export class CrashIsolation extends Context.Tag("waybill/CrashIsolation")<CrashIsolation, CrashIsolationService>() {}

export const isCrashSuspect = ({ interruptions = 0 }: InboxRecord): boolean =>
  interruptions >= SUSPECT_AFTER_INTERRUPTIONS;

export const makeCrashIsolation = (): CrashIsolationService => {
  const groups = new Map(
    Object.entries(LIMITS).map(([left, room]) => [Number(left), { room, waiting: new Map<string, () => void>() }]),
  );
  return {
    tryEnter: (record, onRoom) => {
      const group = isCrashSuspect(record) ? groups.get(MAX_TURN_ATTEMPTS - record.attempts) : undefined;
      if (group === undefined) return constVoid;
      if (group.room === 0) return void group.waiting.set(record.id, onRoom);
      group.waiting.delete(record.id);
      group.room--;
      let inside = true;
      return () => {
        if (!inside) return;
        inside = false;
        group.room++;
        const [next] = group.waiting;
        if (next && group.waiting.delete(next[0])) next[1]();
      };
    },
  };
};
