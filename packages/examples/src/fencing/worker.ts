// Makes one deposit. PGlite lives in the parent process, so queries go there as messages.
import { once } from 'node:events';
import { createLockClient } from 'keyhold';
import { deposit, type Database } from './deposit.js';

export type Message = { sql: string; values: unknown[] } | { outcome: string };

const [url, cents] = process.argv.slice(2);
const locks = createLockClient({ redis: url!, watchdogTimeoutMs: 3_000 });
const send = (message: Message) => process.send!(message);

const db: Database = {
  async query(sql, values) {
    send({ sql, values });
    const [rows] = (await once(process, 'message')) as [{ balance: number }[]];
    return { rows };
  },
};

const outcome = await deposit(locks, db, 'alice', Number(cents)).then(
  (balance) => `wrote a balance of ${balance}`,
  (error: unknown) => `was refused: ${(error as Error).message}`,
);
send({ outcome });
await locks.close();
