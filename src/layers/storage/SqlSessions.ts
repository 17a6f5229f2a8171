import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { TranscriptEntry } from "../../domain/turn/Transcript.js";
import type { StoredTurn } from "../../services/ports/store/Sessions.js";
import type { StorageDriverService } from "../../services/ports/store/StorageDriver.js";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import type { DatabaseService, Dialect } from "./Database.js";
import { decodeRows, idFromColumns, parseColumn, type RowSource, rowDecoder } from "./DecodeRows.js";
import { type ChangeOf, type ChangeWriters, statement } from "./Statement.js";

const LAST_TURN = "(SELECT MAX(turn) FROM transcripts l WHERE l.session = v.session)";

export const sessionWriters = (
  dialect: Dialect,
): Pick<ChangeWriters, "AppendTranscript" | "AmendTranscript" | "ClearTranscript"> => ({
  ClearTranscript: {
    touches: ({ sessionKey }) => sessionKey,
    statements: [
      statement(
        dialect,
        ({ sessionKey }: ChangeOf<"ClearTranscript">) => ({ session: sessionKey }),
        [],
        "DELETE FROM transcripts WHERE session IN (SELECT session FROM v)",
      ),
    ],
  },
  AmendTranscript: {
    touches: ({ sessionKey }) => sessionKey,
    statements: [
      statement(
        dialect,
        ({ sessionKey, turn, entries }: ChangeOf<"AmendTranscript">) => ({
          target: sessionKey,
          place: turn,
          entries: JSON.stringify(entries),
        }),
        ["place"],
        "UPDATE transcripts SET entries = v.entries FROM v WHERE session = v.target AND turn = v.place",
      ),
    ],
  },
  AppendTranscript: {
    touches: ({ sessionKey }) => sessionKey,
    statements: [
      statement(
        dialect,
        ({ sessionKey, now, entries }: ChangeOf<"AppendTranscript">) => ({
          session: sessionKey,
          created_at: now,
          entries: JSON.stringify(entries),
        }),
        ["created_at"],
        `INSERT INTO transcripts (session, turn, created_at, entries)
         SELECT session, COALESCE(${LAST_TURN}, 0) + 1, created_at, entries FROM v`,
      ),
      statement(
        dialect,
        ({ sessionKey, keep }: ChangeOf<"AppendTranscript">) => ({ session: sessionKey, keep }),
        ["keep"],
        `DELETE FROM transcripts WHERE seq IN (
           SELECT t.seq FROM v CROSS JOIN transcripts t WHERE t.session = v.session AND t.turn <= ${LAST_TURN} - v.keep
         )`,
      ),
    ],
  },
});

export const TRANSCRIPT_ROWS: RowSource = {
  kind: "transcript",
  table: "transcripts",
  key: ["session", "turn"],
  idOf: idFromColumns("transcript", "session", "turn", "entries"),
};

const decodeTurn = rowDecoder(
  Schema.Struct({ turn: Schema.Number, entries: Schema.Array(TranscriptEntry) }),
  (row) => ({
    turn: row.turn,
    entries: parseColumn(row.entries),
  }),
);

export const sqlSessions = (database: DatabaseService): StorageDriverService["sessions"] => {
  const turns = (sessionKey: string): Effect.Effect<ReadonlyArray<StoredTurn>, StoreError> => {
    const rows = database.execute("SELECT session, turn, entries FROM transcripts WHERE session = ? ORDER BY turn", [
      sessionKey,
    ]);
    return decodeRows(database, TRANSCRIPT_ROWS, decodeTurn, rows);
  };
  return {
    turns,
    transcript: (sessionKey) => Effect.map(turns(sessionKey), (all) => all.flatMap(({ entries }) => entries)),
  };
};
