// Holds a card to Microsoft's own parser.
import { createRequire } from "node:module";

let library = null;

/** Its browser bundle, which looks for a window as it loads and needs none to parse. */
const load = () => {
  const lacking = ["window", "self", "document"].filter((name) => !(name in globalThis));
  for (const name of lacking) globalThis[name] = {};
  try {
    return createRequire(import.meta.url)("adaptivecards/dist/adaptivecards.js");
  } finally {
    for (const name of lacking) delete globalThis[name];
  }
};

const leaves = (value, path = "") =>
  value !== null && typeof value === "object"
    ? Object.entries(value).flatMap(([key, inner]) => leaves(inner, `${path}/${key}`))
    : [path];

/** What the parser reports, and each property that it does not know, which it would drop without a word. */
export const adaptiveCardFaults = ({ msteams: _teamsOnly, ...json }) => {
  library ??= load();
  const context = new library.SerializationContext(library.Versions.v1_5);
  const card = new library.AdaptiveCard();
  card.parse(json, context);
  const events = [
    ...Array.from({ length: context.eventCount }, (_, index) => context.getEventAt(index)),
    ...card.validateProperties().validationEvents,
  ];
  const kept = new Set(leaves(card.toJSON(context)));
  const dropped = leaves(json).filter(
    (path) => !kept.has(path) && !/\/inlines\/\d+\/(type|text)$|\/isRequired$/.test(path),
  );
  return [...events.map(({ message }) => message), ...dropped.map((path) => `${path} is not read`)];
};
