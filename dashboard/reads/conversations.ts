/**
 * A rollout's `text`, which the stored index holds, is only the last turn of a conversation. So whole conversations
 * are indexed as searches come to them, in temporary tables, which leave the database as it is.
 */
import { sql, type SQL } from 'drizzle-orm';
import type { Db } from '../../db/connection.js';

/** A rollout is a conversation if it has a second turn. The index reads its excerpts from the view, and holds no text. */
export function createConversationTables(db: Db): void {
  db.$client.exec(`
    CREATE TEMP VIEW IF NOT EXISTS conversations AS
      SELECT rollout_id AS id,
        (SELECT group_concat(text, char(10) ORDER BY turn) FROM turns WHERE rollout_id = second.rollout_id) AS text
      FROM turns AS second WHERE turn = 1;
    CREATE VIRTUAL TABLE IF NOT EXISTS temp.conversation_search
      USING fts5(text, content = conversations, content_rowid = id)`);
}

/** `window` is a BETWEEN of ids. Turns never change and ids are never reused, so no entry goes out of date. */
export function indexConversations(db: Db, window: SQL): void {
  db.run(sql`
    INSERT INTO conversation_search (rowid, text)
    SELECT id, text FROM conversations
    WHERE id ${window} AND id NOT IN (SELECT id FROM conversation_search_docsize)`);
}
