import type { LockClient } from 'keyhold';

/** The part of a PostgreSQL client that is used here. */
export interface Database {
  query(sql: string, values: unknown[]): Promise<{ rows: { balance: number }[] }>;
}

export const SCHEMA = 'CREATE TABLE accounts (id text PRIMARY KEY, balance integer NOT NULL, fence bigint DEFAULT 0)';

export function deposit(locks: LockClient, db: Database, id: string, cents: number): Promise<number> {
  return locks.getFencedLock(`account:${id}`).withLock(async ({ token }) => {
    async function fenced(sql: string, ...values: unknown[]): Promise<number> {
      const [row] = (await db.query(sql, [id, token, ...values])).rows;
      if (!row) throw new Error(`Token ${token} is stale, or there is no such account`);
      return row.balance;
    }

    // The read records the token too, so no earlier holder can write between it and the write.
    const balance = await fenced('UPDATE accounts SET fence = $2 WHERE id = $1 AND fence <= $2 RETURNING balance');
    return fenced('UPDATE accounts SET balance = $3 WHERE id = $1 AND fence = $2 RETURNING balance', balance + cents);
  });
}
