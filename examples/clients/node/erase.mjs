// node erase.mjs SUBJECT IDEMPOTENCY_KEY, with PGHOST and the rest set.
import pg from "pg";

const [subject, idempotencyKey] = process.argv.slice(2);
const db = new pg.Pool();

const { rows } = await db.query("CALL erasure.erase_subject_and_wait($1, $2)", [subject, idempotencyKey]);
console.log(rows[0].receipt.status, rows[0].receipt.operationId);

try {
  await db.query("SELECT erasure.guard_subject($1)", [subject]);
} catch (error) {
  if (error.code !== "RE001") throw error;
  console.log(error.message);
}
await db.end();
