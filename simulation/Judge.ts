// Compares what the platform shows with what callers and the agent asked for.
import { MAX_ATTEMPTS } from "../src/domain/intent/FailurePolicy.js";
import type { GatewayReport, SendOutcome } from "./GatewayReport.js";
import { type Post, SECRET } from "./Platform.js";
import { RAW_ERROR } from "./Traffic.js";
import { type ExpectedMessage, type World, wordsIn } from "./World.js";

export interface Totals {
  /** Messages that were asked for, and how they ended. */
  asked: number;
  delivered: number;
  flaggedDuplicates: number;
  endedWithReason: number;
}

/** Judges one account, and adds its messages to `totals`. */
export const judge = (world: World, posts: ReadonlyArray<Post>, report: GatewayReport, totals: Totals): void => {
  const { setup, violate } = world;
  const visible = posts.filter((post) => !post.deleted);

  // A draft that showed the final text already is kept as the message, with no request to say so.
  const isMessage = (post: Post): boolean =>
    !post.draft || report.sends.get(wordsIn(post.text)[0] ?? "")?.posts.includes(post.id) === true;

  const copies = new Map<string, Array<Post>>();
  for (const post of visible.filter(isMessage)) {
    for (const word of wordsIn(post.text)) copies.set(word, [...(copies.get(word) ?? []), post]);
  }

  /** A file or a mention cannot be edited into a placeholder, nor can an edit hide one, so `anchor` does not cover them. */
  const isAnchored = (word: string, outcome: SendOutcome | undefined): boolean =>
    setup.settings.anchor && !outcome?.hasNoAnchor && !world.expectedMessages.some(({ file }) => file === word);

  const judgeCopies = (word: string, shown: ReadonlyArray<Post>, outcome: SendOutcome | undefined): void => {
    const where = `${word} is in posts ${shown.map(({ id }) => id)}`;
    const sameKey = shown.every(({ key }) => key === shown[0]?.key);
    if (!sameKey) violate("said twice", where);
    else if (setup.recovery === "lookup" || setup.settings.onUnknown === "hold") violate("duplicate", where);
    else if (setup.recovery === "neither" && setup.edits && isAnchored(word, outcome)) violate("duplicate", where);
    else if (!outcome?.possibleDuplicate && !outcome?.inDoubt) violate("unflagged duplicate", where);
  };

  const judgeMessage = (expected: ExpectedMessage): void => {
    const { words, chat, answers, accepted, afterFaults, mayExpire } = expected;
    // A caller that got no answer is owed nothing, but a message that has begun is owed its end.
    if (answers === undefined && accepted === undefined && !words.some((word) => copies.has(word))) return;
    totals.asked++;
    for (const word of words) {
      const shown = copies.get(word) ?? [];
      const outcome = report.sends.get(word);
      const reason = outcome ? outcome.reason : report.unanswered.get(answers ?? "");
      if (shown.length === 0 && (reason === undefined || afterFaults)) violate("lost", `${word} never reached ${chat}`);
      if (outcome?.expired && !mayExpire) violate("disturbed by a clock step", `${word} expired`);
      if (reason?.includes("attachment is gone")) violate("file lost", word);
      if (shown.length > 1) judgeCopies(word, shown, outcome);
      if (shown.some((post) => post.chat !== chat)) violate("wrong place", `${word} belongs in ${chat}`);
      if (shown.length > 0 && !outcome?.inDoubt && !shown.some(({ id }) => outcome?.posts.includes(id))) {
        violate("false receipt", `${word} is shown, and its sender was report otherwise`);
      }
    }
    if (words.some((word) => (copies.get(word)?.length ?? 0) > 1)) totals.flaggedDuplicates++;
    if (words.every((word) => copies.has(word))) totals.delivered++;
    else totals.endedWithReason++;
  };

  /** Where each word first stands. A part that is held in doubt has given up its place, and may land at any time. */
  const placesOf = ({ words }: ExpectedMessage): ReadonlyArray<number> =>
    words.flatMap((word) => {
      const outcome = report.sends.get(word);
      const shown = copies.get(word) ?? [];
      const receipted = shown.some(({ id }) => outcome?.posts.includes(id));
      return shown[0] && (receipted || !outcome?.inDoubt) ? Number(shown[0].id) : [];
    });

  const judgeOrder = (): void => {
    const placed = world.expectedMessages.map((expected) => ({ ...expected, places: placesOf(expected) }));
    for (const [index, later] of placed.entries()) {
      const { places, words } = later;
      if (places.some((place, at) => place < (places[at - 1] ?? 0)))
        violate("out of order", `the parts of ${words[0]}`);
      for (const [other, earlier] of placed.entries()) {
        if (earlier.chat !== later.chat || earlier.scheduled) continue;
        const bothAnswers = earlier.answers !== undefined && later.answers !== undefined;
        const precedes = bothAnswers ? other < index : (earlier.accepted ?? Number.NaN) < (later.offered ?? Number.NaN);
        if (precedes && (places[0] ?? Number.NaN) < (earlier.places.at(-1) ?? Number.NaN)) {
          violate("out of order", `${words[0]} stands before ${earlier.words[0]}`);
        }
      }
    }
  };

  world.expectedMessages.forEach(judgeMessage);
  judgeOrder();
  for (const post of visible) {
    const removable = post.known && post.faultsInARow < MAX_ATTEMPTS && !report.heldIn.has(post.chat);
    if (!isMessage(post) && removable) violate("stray draft", `post ${post.id}`);
  }
  for (const { id, text, chat } of posts) {
    if (text.includes(RAW_ERROR) || text.includes(SECRET) || chat === "stranger") violate("leak", `post ${id}`);
  }
  const ownWords = new Set(world.expectedMessages.flatMap(({ words }) => words));
  for (const word of copies.keys()) if (!ownWords.has(word)) violate("wrong place", `${word} is another account's`);
};
