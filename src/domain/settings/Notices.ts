// Every sentence that Waybill itself says in a chat. An account replaces any of them under `notices`.
import * as Record from "effect/Record";
import * as Schema from "effect/Schema";
import { type Scalar, Text } from "./Setting.js";

/** `{name}` is a placeholder. A replacement may use the placeholders of its default, and no others. */
export const DEFAULT_NOTICES = {
  // Turns and commands
  failed: "Sorry, something went wrong and I could not answer.",
  delayed: "This is taking longer than usual. I will answer as soon as I can.",
  cutOff: "(This answer was cut off.)",
  unfinished: "Sorry, my answer was cut off before I could finish it.",
  filtered: "Sorry, a content filter stopped my answer.",
  tooLong: "Sorry, that is too long for me to read.",
  tooOld: "Sorry, your message reached me too late to answer. Please send it again if you still need an answer.",
  stopped: "Stopped.",
  newSession: "Started a new conversation.",
  pairing: "This assistant is private. Ask its owner to approve the pairing code {code}, which lasts an hour.",

  // Questions
  approve: "Approve",
  deny: "Deny",
  notOpen: "That request is not open. It was decided already, or it has expired.",
  severalOpen: "Several requests are open. Add the code: {codes}.",
  codeNeeded: "Reply to the request, or add its code: {codes}.",
  mayNotDecide: "You are not allowed to decide this.",
  notAnAnswer: "That does not answer this question.",
  answerFirst: "Please answer my question first, or send /stop.",
  toolApproval: "May I run {tool}?",
  waitingForStaff: "I have asked our staff, and will go on as soon as they answer.",
  staffQuestion: "About {customer}, on {account}:",
  howToAnswer: "Reply to this message, or send: /answer {code} <your answer>",
  howToDecide: "Send /approve {code} or /deny {code}",
  approvedBy: "Approved by {name}.",
  deniedBy: "Denied by {name}.",
  chosenBy: "{name} chose: {choice}",
  answeredBy: "Answered by {name}.",
  questionTimedOut: "Nobody answered in time.",
  questionCancelled: "No longer needed.",

  // Hand-offs, to the customer
  handedOff: "I have passed this conversation to our staff. They will answer here.",
  fromStaff: "{name}: {text}",
  handoffEnded: "You are talking to the assistant again.",

  // Hand-offs, in the staff chat
  handoffOpened: "{customer} on {account} needs a person.",
  handoffReason: "Reason: {reason}",
  assistantName: "Assistant",
  howToReply: "Reply to this message to write to them, or send: /reply {code} <text>. End with: /release {code}",
  release: "Release",
  fromCustomer: "{customer}, hand-off {code}:",
  handoffReleased: "{name} gave {customer} back to the assistant.",
  handoffIdle: "The conversation with {customer} was idle, and went back to the assistant.",
  handoffLeft: "{customer} started a new conversation, which ended the hand-off.",
  relayedEdit: "{text} (edited)",
  relayedDeletion: "(This message was deleted.)",
  handoffNotOpen: "That hand-off has ended, so nothing was relayed.",

  // The built-in commands, in menus and in /help
  helpCommand: "List the commands",
  newCommand: "Start a new conversation",
  stopCommand: "Stop the answer that is being written",
  approveCommand: "Approve an open request",
  denyCommand: "Deny an open request",

  // Choices and forms
  staleChoice: "That is no longer available.",
  formSubmit: "Submit",
  formQuestion: "{title} ({number}/{count}): {label}",
  formOptional: 'Reply "{skip}" to leave it empty.',
  formHowToCancel: 'Reply "{cancel}" to stop.',
  formSkipWord: "skip",
  formCancelWord: "cancel",
  formCancelled: "Cancelled. Nothing was submitted.",
  formRequired: "An answer is needed.",
  formTooLong: "Use at most {max} characters.",
  formNotNumber: "Enter a number, such as 12 or 3.5.",
  formTooSmall: "Enter {min} or more.",
  formTooLarge: "Enter {max} or less.",
  formNotOption: "Choose one of the options.",
  yes: "Yes",
  no: "No",

  // Content that a channel cannot show
  chooseOne: "Reply with a number.",
  chooseByLabel: "Reply with one of these.",
  pollSingle: "Reply with a number.",
  pollMultiple: "Reply with one or more numbers.",
  fileNotAttached: "({name} could not be attached here.)",
  unnamedFile: "A file",
} as const;

export type NoticeName = keyof typeof DEFAULT_NOTICES;
/** Whatever carries an account's replacements, such as its settings. */
export type Wording = { readonly notices?: Notices } | undefined;
export type Notices = { readonly [Name in NoticeName]?: string };

type Placeholders<S> = S extends `${string}{${infer Name}}${infer Rest}` ? Name | Placeholders<Rest> : never;
type PlaceholdersOf<Name extends NoticeName> = Placeholders<(typeof DEFAULT_NOTICES)[Name]>;
type NoticeValues<Name extends NoticeName> = [PlaceholdersOf<Name>] extends [never]
  ? []
  : [values: Readonly<Record<PlaceholdersOf<Name>, string | number>>];

const PLACEHOLDER = /\{(\w+)\}/g;

const replacementFor = (original: string): Schema.Schema<string, Scalar> =>
  Text.pipe(
    Schema.filter((text) => {
      const known: ReadonlyArray<string> = original.match(PLACEHOLDER) ?? [];
      const unknown = text.match(PLACEHOLDER)?.find((placeholder) => !known.includes(placeholder));
      return !unknown || `${unknown} is not a placeholder of this notice, which has ${known.join(", ") || "none"}`;
    }),
  );

export const Notices: Schema.Schema<Notices, { readonly [Name in NoticeName]?: Scalar }> = Schema.Struct(
  Record.map(DEFAULT_NOTICES, (original) => Schema.optional(replacementFor(original))),
);

/** The account's wording of a notice. It is plain text: send it with `format: "plain"`, because values are not escaped. */
export const notice = <Name extends NoticeName>(
  settings: Wording,
  name: Name,
  ...[values]: NoticeValues<Name>
): string => {
  const template: string = settings?.notices?.[name] ?? DEFAULT_NOTICES[name];
  const given: Readonly<Record<string, string | number>> | undefined = values;
  return given ? template.replace(PLACEHOLDER, (whole, key: string) => String(given[key] ?? whole)) : template;
};
