import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { indexKey } from "../../domain/IndexKey.js";
import { MessageOrigin } from "../../domain/message/Origin.js";
import type { StorageDriverService } from "../../services/ports/store/StorageDriver.js";
import type { DatabaseService, Dialect } from "./Database.js";
import { type ChangeOf, type ChangeWriters, statement } from "./Statement.js";

export const receiptWriters = (dialect: Dialect): Pick<ChangeWriters, "RecordReceipt"> => ({
  RecordReceipt: {
    statements: [
      statement(
        dialect,
        ({ entry }: ChangeOf<"RecordReceipt">) => ({
          platform_id: indexKey(entry.platformMessageId),
          intent_id: entry.intentId,
          part: entry.index,
          channel: entry.channel,
          account: entry.accountId,
          target: entry.targetId,
          origin: entry.origin && JSON.stringify(entry.origin),
        }),
        ["part"],
        `INSERT INTO receipts (platform_id, intent_id, part, channel, account, target, origin)
         SELECT * FROM v WHERE true ON CONFLICT DO NOTHING`,
      ),
    ],
  },
});

const decodeOrigin = Schema.decodeUnknownOption(Schema.parseJson(MessageOrigin));

/** A receipt still leads to its intent when its origin cannot be decoded. */
const originOf = (column: unknown): MessageOrigin | undefined =>
  column === null ? undefined : Option.getOrElse(decodeOrigin(column), (): MessageOrigin => ({ source: "unknown" }));

export const sqlReceiptStore = (database: DatabaseService): StorageDriverService["receipts"] => ({
  find: ({ platformMessageId, channel, accountId, targetId }) =>
    database
      .execute(
        `SELECT * FROM receipts WHERE platform_id = ? AND channel = COALESCE(?, channel)
           AND account = COALESCE(?, account) AND target = COALESCE(?, target) ORDER BY intent_id DESC LIMIT 100`,
        [indexKey(platformMessageId), channel ?? null, accountId ?? null, targetId ?? null],
      )
      .pipe(
        Effect.map((rows) =>
          rows.map((row) => ({
            platformMessageId,
            channel: String(row.channel),
            accountId: String(row.account),
            targetId: String(row.target),
            intentId: String(row.intent_id),
            index: Number(row.part),
            origin: originOf(row.origin),
          })),
        ),
      ),
});
