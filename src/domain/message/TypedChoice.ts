// How a person answers choices that were said in words.

interface Labelled {
  readonly label: string;
}

/** Without case, width, or the punctuation that people and their keyboards put around a short answer. */
export const normalized = (text: string): string =>
  text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/\s+/g, " ")
    .replace(/^[ "'“„‘«#(]{1,4}|[ "'”“’».。!)]{1,4}$/g, "");

/** Choices get no numbers if a label is itself a number, since "2" could then mean either of two. */
export const areNumbered = (choices: ReadonlyArray<Labelled>): boolean =>
  !choices.some(({ label }) => /^\d+$/.test(normalized(label)));

/** The one choice that a text names: by its number, its label, or both as they were listed. */
export const matchTyped = <A extends Labelled>(choices: ReadonlyArray<A>, text: string): A | undefined => {
  const typed = normalized(text);
  if (typed === "") return undefined;
  const numbered = areNumbered(choices);
  const matches = choices.filter(({ label }, index) =>
    [label, ...(numbered ? [`${index + 1}`, `${index + 1}. ${label}`] : [])].some((form) => normalized(form) === typed),
  );
  return matches.length === 1 ? matches[0] : undefined;
};
