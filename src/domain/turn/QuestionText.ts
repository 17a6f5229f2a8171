// How a question reads in a chat, and what counts as an answer to it.
import type { MessageActor, MessageButton } from "../message/Message.js";
import { notice } from "../settings/Notices.js";
import type { AccountSettings } from "../settings/Settings.js";
import type { AskedQuestion } from "./Journal.js";
import { type Answer, choicesOf, kindOf, type Question } from "./Question.js";

export const buttonsFor = (
  settings: AccountSettings,
  { question, code }: AskedQuestion,
): ReadonlyArray<MessageButton> =>
  kindOf(question) === "approval"
    ? [
        { label: notice(settings, "approve"), value: `/approve ${code}` },
        { label: notice(settings, "deny"), value: `/deny ${code}` },
      ]
    : choicesOf(question).map(({ label }, index) => ({ label, value: `/answer ${code} ${index + 1}` }));

export const decision = (approved: boolean, by: MessageActor): Answer => ({ status: "answered", approved, by });

const normalized = (text: string): string => text.trim().replace(/[.!]$/, "").toLowerCase();

/** The answer that these words give, if they give one. With `byPosition`, a number never stands for a label. */
export const answerFromText = (
  settings: AccountSettings,
  question: Question,
  text: string,
  by: MessageActor,
  byPosition = false,
): Answer | undefined => {
  const words = normalized(text);
  const answered = (value: string | undefined): Answer | undefined =>
    value === undefined ? undefined : { status: "answered", approved: false, value, by };
  switch (kindOf(question)) {
    case "approval":
      if ([normalized(notice(settings, "yes")), normalized(notice(settings, "approve"))].includes(words))
        return decision(true, by);
      return [normalized(notice(settings, "no")), normalized(notice(settings, "deny"))].includes(words)
        ? decision(false, by)
        : undefined;
    case "choice": {
      const choices = choicesOf(question);
      const named = choices.find(({ label }) => normalized(label) === words);
      const numbered = /^\d+$/.test(words) ? choices[Number(words) - 1] : undefined;
      return answered((byPosition ? (numbered ?? named) : (named ?? numbered))?.value);
    }
    case "text":
      return answered(text.trim() || undefined);
    case "form":
      return undefined;
  }
};

/** The line that is added to a question once it is closed. Without an answer, its turn ended first. */
export const outcomeLine = (
  settings: AccountSettings,
  { question, answer }: AskedQuestion,
  nameOf: (actor: MessageActor) => string,
): string => {
  if (answer?.by === undefined) return notice(settings, answer ? "questionTimedOut" : "questionCancelled");
  const name = nameOf(answer.by);
  if (kindOf(question) === "approval") return notice(settings, answer.approved ? "approvedBy" : "deniedBy", { name });
  const choice = choicesOf(question).find(({ value }) => value === answer.value)?.label;
  return choice === undefined
    ? notice(settings, "answeredBy", { name })
    : notice(settings, "chosenBy", { name, choice });
};

const FORM_ID_PREFIX = "question-";

export const formIdOf = (code: string): string => FORM_ID_PREFIX + code;

/** The code of the question that a submitted form belongs to, if it belongs to one. */
export const codeOfForm = (id: string | undefined): string | undefined =>
  id?.startsWith(FORM_ID_PREFIX) ? /^[0-9a-f]{10}$/.exec(id.slice(FORM_ID_PREFIX.length))?.[0] : undefined;

export interface PeopleCommand {
  readonly name: "approve" | "deny" | "answer" | "reply" | "release";
  readonly code: string | undefined;
  readonly text: string;
}

export const CODE_LENGTH = 10;
const COMMAND = /^\s*[/!](approve|deny|answer|reply|release)(?:\s+([0-9a-f]{10})(?:\s+|$)|\s*$)/i;

/** The commands that answer a question or act on a hand-off. */
export const parsePeopleCommand = (text: string): PeopleCommand | undefined => {
  const [whole, name, code] = COMMAND.exec(text) ?? [];
  if (whole === undefined) return undefined;
  return {
    name: name?.toLowerCase() as PeopleCommand["name"],
    code: code?.toLowerCase(),
    text: text.slice(whole.length),
  };
};
