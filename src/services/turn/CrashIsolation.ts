// Finds a turn that keeps killing the process, while the turns that were merely running beside it go on.
//
// Turns that were interrupted equally often form a group, of which only a share runs at once, so each crash leaves fewer
// of them at the top. Once a single one is left, the process must first stay up without it, and then die with it again.
import * as Context from "effect/Context";
import { constVoid } from "effect/Function";
import type { InboxRecord } from "../../domain/inbox/InboxRecord.js";
import type { Deadlines } from "../runtime/Deadlines.js";

/** For a turn that throws, and for one that is alone in crashing the process. */
const MAX_TURN_ATTEMPTS = 5;
/** Ends a loop of crashes in which no single turn proves to be the cause. */
const MAX_INTERRUPTIONS = 20;
const SUSPECT_FROM = 3;
const TRIED_ALONE_FROM = MAX_TURN_ATTEMPTS - 1;
/** How long it takes to find the turns that one crash interrupted. */
const DISCOVERY_MS = 1000;
/** Bounds the wait after a long downtime, which cannot be told from a long run before the crash. */
const LONGEST_OBSERVATION_MS = 2 * 60_000;
const ASK_AGAIN_MS = 10_000;
/** A waiting turn asks again every ten seconds, so one that has not was cancelled, or its account has stopped. */
const FORGET_AFTER_MS = 25_000;

export type IsolationDecision =
  /** `leave(true)` says that the turn has run without harm, and `leave(false)` that it has not started after all. */
  | { readonly type: "run"; readonly lastAttempt?: true; readonly leave: (cleared: boolean) => void }
  /** With no `ms`, `wake` is called when there is room. */
  | { readonly type: "wait"; readonly ms?: number }
  | { readonly type: "dead" };

export interface CrashIsolationService {
  /** Notes a turn that was running at the latest crash. `now` is monotonic. */
  readonly interrupted: (record: InboxRecord, now: number) => void;
  readonly decide: (record: InboxRecord, now: number, deadlines: Deadlines, wake: () => void) => IsolationDecision;
}

export class CrashIsolation extends Context.Tag("waybill/CrashIsolation")<CrashIsolation, CrashIsolationService>() {}

export const isCrashSuspect = ({ interruptions = 0 }: InboxRecord): boolean => interruptions >= SUSPECT_FROM;

/** Attempts that ended in an exception. Those that a crash ended may have been another turn's fault. */
export const hasNoAttemptsLeft = ({ attempts, interruptions = 0 }: InboxRecord): boolean =>
  attempts - interruptions >= MAX_TURN_ATTEMPTS;

/** A turn that has run for well over the time from its last start to that crash's discovery did not cause the crash. */
const clearedAfterMs = ({ trail, receivedAt }: InboxRecord): number => {
  const crash = trail.findLastIndex(({ event }) => event === "interrupted");
  const startedAt = trail.slice(0, crash).findLast(({ event }) => event === "claimed")?.at ?? receivedAt;
  return 2 * Math.max(0, (trail[crash]?.at ?? startedAt) - startedAt) + DISCOVERY_MS;
};

/** Turns with the same number of interruptions. */
interface Group {
  readonly members: Set<Member>;
  readonly waiting: Map<Member, () => void>;
  /** Counts the members that have been cleared too, so that the share does not shrink as they finish. */
  size: number;
  running: number;
}

/** An interrupted turn that has not been cleared yet. */
interface Member {
  readonly id: string;
  readonly interruptions: number;
  readonly group: Group;
  readonly foundAt: number;
  askedAt: number;
  running: boolean;
}

const RUN: IsolationDecision = { type: "run", leave: constVoid };

const roomFor = ({ interruptions, group }: Member): number =>
  interruptions < SUSPECT_FROM ? group.size : Math.ceil(group.size / (interruptions === SUSPECT_FROM ? 2 : 4));

export const makeCrashIsolation = (): CrashIsolationService => {
  const members = new Map<string, Member>();
  const groups = new Map<number, Group>();
  const inLatestCrash = new Set<Member>();

  const wakeNext = ({ waiting }: Group): void => {
    const [next] = waiting;
    if (next && waiting.delete(next[0])) next[1]();
  };

  const remove = (member: Member | undefined): void => {
    if (!member?.group.members.delete(member)) return;
    members.delete(member.id);
    member.group.waiting.delete(member);
    if (member.group.members.size === 0) groups.delete(member.interruptions);
    inLatestCrash.delete(member);
  };

  const add = ({ id, interruptions = 0 }: InboxRecord, now: number): Member => {
    remove(members.get(id));
    const group = groups.get(interruptions) ?? { members: new Set(), waiting: new Map(), size: 0, running: 0 };
    const member = { id, interruptions, group, foundAt: now, askedAt: now, running: false };
    groups.set(interruptions, group);
    members.set(id, member);
    group.members.add(member);
    group.size++;
    return member;
  };

  /** The turn of the latest crash that has more interruptions than any other, if it has enough to be tried alone. */
  const findLikelyCause = (now: number): Member | undefined => {
    let [most, likelyCause]: [number, Member | undefined] = [TRIED_ALONE_FROM - 1, undefined];
    for (const member of inLatestCrash) {
      if (!member.running && now - member.askedAt > FORGET_AFTER_MS) remove(member);
      else if (member.interruptions > most) [most, likelyCause] = [member.interruptions, member];
      else if (member.interruptions === most) likelyCause = undefined;
    }
    return likelyCause;
  };

  const run = (member: Member, record: InboxRecord, deadlines: Deadlines, lastAttempt?: true): IsolationDecision => {
    const { group } = member;
    let inside = true;
    const leave = (cleared: boolean): void => {
      if (!inside) return;
      inside = member.running = false;
      cancelTimer();
      group.running--;
      if (cleared) remove(member);
      wakeNext(group);
    };
    const cancelTimer = deadlines.after(clearedAfterMs(record), () => leave(true));
    member.running = true;
    group.running++;
    group.waiting.delete(member);
    return { type: "run", lastAttempt, leave };
  };

  /** The likely cause waits until the process has stayed up without it, and every other turn of that crash is cleared. */
  const retryAlone = (member: Member, record: InboxRecord, now: number, deadlines: Deadlines): IsolationDecision => {
    member.group.waiting.delete(member);
    const left = member.foundAt + Math.min(clearedAfterMs(record), LONGEST_OBSERVATION_MS) - now;
    if (left > 0 || inLatestCrash.size > 1)
      return { type: "wait", ms: left > 0 ? Math.min(left, ASK_AGAIN_MS) : DISCOVERY_MS };
    if (!record.lastAttempt) return run(member, record, deadlines, true);
    remove(member);
    return { type: "dead" };
  };

  return {
    interrupted: (record, now) => void inLatestCrash.add(add(record, now)),
    decide: (record, now, deadlines, wake) => {
      const { interruptions = 0 } = record;
      const known = interruptions === 0 ? undefined : members.get(record.id);
      if (known === undefined && !isCrashSuspect(record)) return RUN;
      if (interruptions >= MAX_INTERRUPTIONS) {
        remove(known);
        return { type: "dead" };
      }
      const member = known ?? add(record, now);
      member.askedAt = now;
      if (interruptions >= TRIED_ALONE_FROM) {
        if (now < member.foundAt + DISCOVERY_MS) return { type: "wait", ms: member.foundAt + DISCOVERY_MS - now };
        const likelyCause = findLikelyCause(now);
        if (likelyCause === member) return retryAlone(member, record, now, deadlines);
        // Two turns that both kill the process would otherwise spoil each other's last attempts for ever.
        if (likelyCause && !inLatestCrash.has(member)) return { type: "wait", ms: DISCOVERY_MS };
      }
      if (member.group.running < roomFor(member)) return run(member, record, deadlines);
      member.group.waiting.set(member, wake);
      return { type: "wait" };
    },
  };
};
