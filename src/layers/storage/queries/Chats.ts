// A conversation is stored as the JSON list of its address and, if it has one, its thread. The expression here is the
// same for all threads at one address, and store format 2 has an index on it. Changing it takes a new format.
import type { Dialect } from "../Database.js";

export const chatOf = ({ name }: Pick<Dialect, "name">): string =>
  `substr(conversation, 1, ${name === "pg" ? "strpos" : "instr"}(replace(conversation, '"]', '","'), '","'))`;

/** What `chatOf` gives for a stored conversation. */
export const chatValueOf = (conversation: string): string =>
  conversation.slice(0, conversation.replaceAll('"]', '","').indexOf('","') + 1);
