// Holds what the platform shows against what callers and the agent asked for.
import { MAX_ATTEMPTS } from "../src/domain/intent/FailurePolicy.js";
import { type Post, SECRET } from "./Platform.js";
import type { Ending, Told } from "./Told.js";
import { RAW_ERROR } from "./Traffic.js";
import { type Utterance, type World, wordsIn } from "./World.js";

export interface Tally {
  /** Messages that were asked for, and how they ended. */
  asked: number;
  delivered: number;
  flaggedDuplicates: number;
  endedWithReason: number;
}

export const judge = (world: World, posts: ReadonlyArray<Post>, told: Told, logs: ReadonlyArray<string>): Tally => {
  const { setup, violate } = world;
  const tally: Tally = { asked: 0, delivered: 0, flaggedDuplicates: 0, endedWithReason: 0 };
  const visible = posts.filter((post) => !post.deleted);

  // A draft that showed the final text already is kept as the message, with no request to say so.
  const isMessage = (post: Post): boolean =>
    !post.draft || told.sends.get(wordsIn(post.text)[0] ?? "")?.posts.includes(post.id) === true;

  const copies = new Map<string, Array<Post>>();
  for (const post of visible.filter(isMessage)) {
    for (const word of wordsIn(post.text)) copies.set(word, [...(copies.get(word) ?? []), post]);
  }

  const judgeCopies = (word: string, shown: ReadonlyArray<Post>, ending: Ending | undefined): void => {
    const where = `${word} is in posts ${shown.map(({ id }) => id)}`;
    const sameKey = shown.every(({ key }) => key === shown[0]?.key);
    if (!sameKey) violate("said twice", where);
    else if (setup.recovery === "lookup" || setup.settings.onUnknown === "hold") violate("duplicate", where);
    else if (setup.recovery === "neither" && setup.edits && setup.settings.anchor) violate("duplicate", where);
    else if (!ending?.possibleDuplicate && !ending?.inDoubt) violate("unflagged duplicate", where);
  };

  const judgeUtterance = (utterance: Utterance): void => {
    const { words, chat, answers, accepted, inCalm } = utterance;
    // A caller that got no answer is owed nothing, but a message that has begun is owed its end.
    if (answers === undefined && accepted === undefined && !words.some((word) => copies.has(word))) return;
    tally.asked++;
    for (const word of words) {
      const shown = copies.get(word) ?? [];
      const ending = told.sends.get(word);
      const reason = ending ? ending.reason : told.unanswered.get(answers ?? "");
      if (shown.length === 0 && (reason === undefined || inCalm)) violate("lost", `${word} never reached ${chat}`);
      if (shown.length > 1) judgeCopies(word, shown, ending);
      if (shown.some((post) => post.chat !== chat)) violate("wrong place", `${word} belongs in ${chat}`);
      if (shown.length > 0 && !ending?.inDoubt && !shown.some(({ id }) => ending?.posts.includes(id))) {
        violate("false receipt", `${word} is shown, and its sender was told otherwise`);
      }
    }
    if (words.some((word) => (copies.get(word)?.length ?? 0) > 1)) tally.flaggedDuplicates++;
    if (words.every((word) => copies.has(word))) tally.delivered++;
    else tally.endedWithReason++;
  };

  /** Where each word first stands. A part that is held in doubt has given up its place, and may land at any time. */
  const placesOf = ({ words }: Utterance): ReadonlyArray<number> =>
    words.flatMap((word) => {
      const ending = told.sends.get(word);
      const shown = copies.get(word) ?? [];
      const receipted = shown.some(({ id }) => ending?.posts.includes(id));
      return shown[0] && (receipted || !ending?.inDoubt) ? Number(shown[0].id) : [];
    });

  const judgeOrder = (): void => {
    const placed = world.utterances.map((utterance) => ({ ...utterance, places: placesOf(utterance) }));
    for (const [index, later] of placed.entries()) {
      const { places, words } = later;
      if (places.some((place, at) => place < (places[at - 1] ?? 0)))
        violate("out of order", `the parts of ${words[0]}`);
      for (const [other, earlier] of placed.entries()) {
        if (earlier.chat !== later.chat) continue;
        const bothAnswers = earlier.answers !== undefined && later.answers !== undefined;
        const precedes = bothAnswers ? other < index : (earlier.accepted ?? Number.NaN) < (later.offered ?? Number.NaN);
        if (precedes && (places[0] ?? Number.NaN) < (earlier.places.at(-1) ?? Number.NaN)) {
          violate("out of order", `${words[0]} stands before ${earlier.words[0]}`);
        }
      }
    }
  };

  world.utterances.forEach(judgeUtterance);
  judgeOrder();
  for (const post of visible) {
    const removable = post.known && post.reconnection < MAX_ATTEMPTS && !told.heldIn.has(post.chat);
    if (!isMessage(post) && removable) violate("stray draft", `post ${post.id}`);
  }
  for (const { id, text, chat } of posts) {
    if (text.includes(RAW_ERROR) || text.includes(SECRET) || chat === "stranger") violate("leak", `post ${id}`);
  }
  for (const line of logs) if (line.includes(SECRET) || wordsIn(line).length > 0) violate("leak", line);
  for (const work of told.unfinished) violate("never ended", work);
  return tally;
};
