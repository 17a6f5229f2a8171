// Applies a remedy to one record, to chosen ones, or to all that match a filter. The gateway is always given the ids
// that the question counted, so whatever has arrived or changed since is left alone.
import { asRequestError } from "../lib/api.js";
import { counted, excerpt, number, sentence } from "../lib/format.js";
import type { Fields } from "../lib/router.js";
import { refresh } from "../lib/useQuery.js";
import { showLatest } from "../lib/useSteady.js";
import { confirmed, failureText, type Progress, toast, withProgress } from "../ui/dialogs.js";
import { type AnyRecord, type Kind, listRecords, type Remedy } from "./kinds.js";

const IDS_PER_REQUEST = 200;
const RECORDS_PER_PAGE = 500;

interface Target {
  readonly id: string;
  readonly status: string;
  readonly warning: string | undefined;
}

const targetOf = <R extends AnyRecord>(kind: Kind<R>, remedy: Remedy<R>, record: R, isAlone = false): Target => ({
  id: record.id,
  status: kind.statusOf(record),
  warning: remedy.warning?.(record, isAlone),
});

const ask = <R>(
  { noun }: Kind<R>,
  { label, consequence }: Remedy<R>,
  targets: ReadonlyArray<Target>,
  what: string,
): Promise<boolean> => {
  const tally = new Map<string, number>();
  for (const { warning } of targets) if (warning) tally.set(warning, (tally.get(warning) ?? 0) + 1);
  const subject = (count: number): string => (targets.length === 1 ? "It" : `${number(count)} of them`);
  const phrase = (object: string): string => (label === "Mark sent" ? `Mark ${object} as sent` : `${label} ${object}`);
  return confirmed({
    title: `${phrase(what)}?`,
    text: consequence,
    warnings: [...tally].map(([warning, count]) => `${subject(count)} ${warning}.`),
    confirm: phrase(counted(targets.length, noun)),
  });
};

/** Oldest first, so that what is retried keeps its order. */
const batchesOf = (targets: ReadonlyArray<Target>): ReadonlyArray<{ status: string; ids: Array<string> }> => {
  const batches: Array<{ status: string; ids: Array<string> }> = [];
  for (const { id, status } of targets.toSorted((a, b) => (a.id < b.id ? -1 : 1))) {
    const last = batches.at(-1);
    if (last?.status === status && last.ids.length < IDS_PER_REQUEST) last.ids.push(id);
    else batches.push({ status, ids: [id] });
  }
  return batches;
};

const apply = async <R>(
  { noun }: Kind<R>,
  remedy: Remedy<R>,
  targets: ReadonlyArray<Target>,
  progress?: Progress,
): Promise<void> => {
  let [asked, changed] = [0, 0];
  const refusals: Array<string> = [];
  const summary = (): string => {
    const moved = asked - changed - refusals.length;
    return [
      changed > 0 && `${counted(changed, noun)} ${remedy.done}.`,
      refusals.length > 0 && `${number(refusals.length)} refused: ${sentence(refusals[0] ?? "")}`,
      moved > 0 && `${counted(moved, noun)} had changed meanwhile, and ${moved === 1 ? "was" : "were"} left alone.`,
    ]
      .filter(Boolean)
      .join(" ");
  };
  const untried = (count: number): string => (count > 0 ? ` ${number(count)} not tried.` : "");
  let failure: string | undefined;
  for (const { status, ids } of batchesOf(targets)) {
    if (progress?.isStopped()) break;
    try {
      const result = await remedy.apply(status, ids);
      [asked, changed] = [asked + ids.length, changed + result.changed];
      refusals.push(...result.refused.map(({ message }) => message));
      progress?.report(summary());
    } catch (error) {
      const advice = `${counted(ids.length, noun)} may have been ${remedy.done}. Check the list.`;
      failure = `${failureText(error, advice)}${untried(targets.length - asked - ids.length)}`;
      break;
    }
  }
  if (failure) toast(`${summary()} ${failure}`.trim(), "bad");
  else toast(summary() + untried(targets.length - asked), changed === targets.length ? "good" : "warn");
  await refresh();
};

export const applyToOne = async <R extends AnyRecord>(kind: Kind<R>, remedy: Remedy<R>, record: R): Promise<void> => {
  const targets = [targetOf(kind, remedy, record, true)];
  const what = `this ${kind.noun} of ${record.account}${record.to ? ` in “${excerpt(record.to)}”` : ""}`;
  if (remedy.isSafe?.(record) || (await ask(kind, remedy, targets, what))) await apply(kind, remedy, targets);
};

/** Gives false if the operator went back. */
const applyToMany = async <R>(
  kind: Kind<R>,
  remedy: Remedy<R>,
  targets: ReadonlyArray<Target>,
  what: string,
): Promise<boolean> => {
  if (!(await ask(kind, remedy, targets, what))) return false;
  await withProgress(`${remedy.label}: ${what}`, async (progress) => {
    await apply(kind, remedy, targets, progress);
    showLatest();
  });
  return true;
};

export const applyToChosen = <R extends AnyRecord>(
  kind: Kind<R>,
  remedy: Remedy<R>,
  records: ReadonlyArray<R>,
): Promise<boolean> =>
  applyToMany(
    kind,
    remedy,
    records.map((record) => targetOf(kind, remedy, record)),
    counted(records.length, `selected ${kind.noun}`),
  );

/** Gives nothing if the operator stopped it. */
const findTargets = async <R extends AnyRecord>(
  kind: Kind<R>,
  remedy: Remedy<R>,
  filter: Fields,
  progress: Progress,
): Promise<ReadonlyArray<Target> | undefined> => {
  const targets: Array<Target> = [];
  let cursor: string | undefined;
  do {
    const { items, next } = await listRecords(kind, { ...filter, cursor, limit: RECORDS_PER_PAGE });
    if (progress.isStopped()) return undefined;
    // The filter's own status lasts longer than the record's: a waiting event stays so when its turn starts.
    for (const record of items.filter(remedy.suits))
      targets.push({ ...targetOf(kind, remedy, record), status: filter.status ?? "" });
    progress.report(`${counted(targets.length, kind.noun)} so far. Nothing has been changed.`);
    cursor = next;
  } while (cursor);
  return targets;
};

export const applyToMatching = async <R extends AnyRecord>(
  kind: Kind<R>,
  remedy: Remedy<R>,
  filter: Fields,
): Promise<void> => {
  const { status, account, to, since } = filter;
  const targets = await withProgress("Counting", (progress) => findTargets(kind, remedy, filter, progress)).catch(
    (error) => toast(`Nothing was changed. ${asRequestError(error).message}`, "bad"),
  );
  if (!targets) return;
  if (targets.length === 0) return toast(`“${remedy.label}” applies to no ${kind.noun} that matches.`, "warn");
  const what = [
    counted(targets.length, `${status} ${kind.noun}`),
    account ? `of ${account}` : "of any account",
    to && `in “${excerpt(to)}”`,
    since && (/^\d+[a-z]+$/.test(since) ? `from the last ${since}` : `since ${since}`),
  ];
  await applyToMany(kind, remedy, targets, what.filter(Boolean).join(" "));
};
