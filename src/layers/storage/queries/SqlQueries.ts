import * as Effect from "effect/Effect";
import type { QueriesService } from "../../../services/ports/store/Queries.js";
import type { DatabaseService } from "../Database.js";
import { makeSqlClient } from "../SqlClient.js";
import { findConversations } from "./Conversations.js";
import { healthQueries } from "./Health.js";
import { retentionQueries } from "./Prune.js";
import { searchQueries } from "./Search.js";

export const makeSqlQueries = (database: DatabaseService): Effect.Effect<QueriesService> =>
  Effect.map(makeSqlClient(database), (sql) => {
    const connection = { sql, database };
    return {
      ...searchQueries(connection),
      findConversations: findConversations(connection),
      ...healthQueries(connection),
      ...retentionQueries(connection),
    };
  });
