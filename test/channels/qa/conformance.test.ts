import { conform } from "../../support/conform.js";
import { qaSubject } from "./platform.js";

conform("qa with a key", qaSubject({ recovery: "key" }));
conform("qa with a lookup and native cards", qaSubject({ recovery: "lookup", cards: true }));
conform("qa with neither, and no edits", qaSubject({ recovery: "none", edits: false }));
