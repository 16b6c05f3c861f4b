// Pauses a holder between its read and its write, for longer than its lease. PostgreSQL then refuses that write.
import assert from 'node:assert/strict';
import { PGlite } from '@electric-sql/pglite';
import { spawnWorker, startBasicRedis, type Worker } from '@keyhold/testkit';
import { SCHEMA } from './deposit.js';
import type { Message } from './worker.js';

const postgres = await PGlite.create();
await postgres.exec(`${SCHEMA}; INSERT INTO accounts VALUES ('alice', 100)`);
const redis = await startBasicRedis();

try {
  const slow = startDeposit(1);
  const read = await slow.next<Message>();
  slow.pause();
  await answer(slow, read);
  console.log('A read a balance of 100 in order to add 1, and is paused with SIGSTOP.');

  console.log(`B got the lock when A's lease ran out, added 50, and ${await finish(startDeposit(50))}.`);
  slow.resume();
  console.log(`A woke up, tried to write 101, and ${await finish(slow)}.`);

  const { balance } = (await postgres.query<{ balance: number }>('SELECT balance FROM accounts')).rows[0]!;
  console.log(`The balance is ${balance}.`);
  assert.equal(balance, 150);
} finally {
  await Promise.all([redis.stop(), postgres.close()]);
}

function startDeposit(cents: number): Worker {
  return spawnWorker(new URL('worker.ts', import.meta.url), [redis.url, String(cents)]);
}

async function answer(worker: Worker, query: Message): Promise<void> {
  assert.ok('sql' in query, `A worker ended early: ${JSON.stringify(query)}`);
  worker.send((await postgres.query(query.sql, query.values)).rows);
}

async function finish(worker: Worker): Promise<string> {
  for (;;) {
    const message = await worker.next<Message>();
    if ('outcome' in message) return message.outcome;
    await answer(worker, message);
  }
}
