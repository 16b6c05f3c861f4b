// One instance of a shop. It does what the demo tells it, and answers each command with one message.
import { Redis } from 'ioredis';
import { createLockClient } from 'keyhold';
import { deduct, placeOrder } from '../recipes/stock.js';

export type Command = { sell: string; orders: number; locked: boolean } | { take: string; waitMs: number };

/** How many orders were accepted, and how many nested calls re-entered a lock meanwhile. */
export interface Sales {
  sold: number;
  reentries: number;
}

const [url, leaseMs] = process.argv.slice(2);
const db = new Redis(url!);
const locks = createLockClient({ redis: db });
const shortLeases = createLockClient({ redis: db, watchdogTimeoutMs: Number(leaseMs) });

let reentries = 0;
locks.on('acquired', ({ reentrant }) => (reentries += Number(reentrant)));

async function obey(command: Command): Promise<Sales | boolean> {
  if ('take' in command) return shortLeases.getLock(command.take).tryLock(command.waitMs);
  reentries = 0;
  const orders = Array.from({ length: command.orders }, (_, i) =>
    command.locked ? placeOrder(locks, db, command.sell, `${process.pid}-${i}`) : deduct(db, command.sell),
  );
  return { sold: (await Promise.all(orders)).filter(Boolean).length, reentries };
}

process.on('message', (command: Command) => void obey(command).then((answer) => process.send!(answer)));
await db.ping();
process.send!('ready');
