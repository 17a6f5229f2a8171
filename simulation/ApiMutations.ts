// Mutations that the rules for the built-in agents and for the API's gateway must catch.
import * as Effect from "effect/Effect";
import { Database } from "../src/layers/storage/Database.js";
import { EventLog } from "../src/services/ports/store/EventLog.js";
import { commitWith, inboxWith, type Mutation, serviceWith } from "./Mutation.js";

/** Commits leave out the changes whose JSON matches. */
const dropping = (pattern: RegExp): Mutation["layer"] =>
  commitWith((real) => (changes) => real.commit(changes.filter((change) => !pattern.test(JSON.stringify(change)))));

const OF_THE_API: ReadonlyArray<Mutation> = [
  { name: "a revocation leaves the key", breaks: "revoked key works", layer: dropping(/RemoveValue.*apiKey/) },
  {
    name: "audit entries are not stored",
    breaks: "audit entry lost",
    layer: serviceWith(EventLog, () => ({ append: () => Effect.void })),
  },
  {
    name: "a rotation skips the secrets",
    breaks: "secret lost in a rotation",
    layer: serviceWith(Database, (real) => ({
      execute: (sql, ...rest) => (sql.includes("(scope, name) > ") ? Effect.succeed([]) : real.execute(sql, ...rest)),
    })),
  },
  {
    name: "a web chat drops the visitor's messages",
    breaks: "lost",
    layer: dropping(/"from":"visitor"/),
  },
  {
    name: "an uninstalled workspace's account stays in the store",
    breaks: "removed account went on",
    layer: dropping(/RemoveValue.*"app-T2"/),
  },
];

export const API_MUTATIONS: ReadonlyArray<Mutation> = [
  ...OF_THE_API.map((mutation) => ({ ...mutation, features: { httpApi: true }, steps: 0 })),
  {
    name: "a rerun forgets its turn's tool calls",
    breaks: "a tool call with a result was made again",
    features: { builtInAgents: true },
    layer: inboxWith((real) => ({
      waiting: (...query) =>
        Effect.map(real.waiting(...query), (records) => records.map((record) => ({ ...record, journal: undefined }))),
    })),
  },
];
