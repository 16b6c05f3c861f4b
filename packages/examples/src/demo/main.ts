import assert from 'node:assert/strict';
import { spawnWorker, startBasicRedis, type Worker } from '@keyhold/testkit';
import { Redis } from 'ioredis';
import type { Command, Sales } from './worker.js';

const WORKERS = 4;
const ORDERS_EACH = 50;
const STOCK = 100;
const LEASE_MS = 3_000;

const redis = await startBasicRedis();
const db = new Redis(redis.url);
const workers = Array.from({ length: WORKERS }, () =>
  spawnWorker(new URL('worker.ts', import.meta.url), [redis.url, String(LEASE_MS)]),
);

try {
  await Promise.all(workers.map((worker) => worker.next()));
  console.log(`${WORKERS} processes take ${WORKERS * ORDERS_EACH} orders at once, for ${STOCK} items in stock.`);
  await showOverselling();
  await showExactSales();
  await showCrash(workers[0]!, workers[1]!);
} finally {
  await Promise.all(workers.map((worker) => worker.kill()));
  db.disconnect();
  await redis.stop();
}

async function showOverselling(): Promise<void> {
  console.log('\n1. Without a lock');
  const { sold } = await sell('hat', false);
  assert.ok(sold > STOCK, 'The race did not show');
  console.log(`   Oversold by ${sold - STOCK}.`);
}

async function showExactSales(): Promise<void> {
  console.log('\n2. With lock.tryLock(), and a nested call that takes the same lock again');
  const { sold, left, reentries } = await sell('scarf', true);
  assert.deepEqual({ sold, left }, { sold: STOCK, left: 0 });
  assert.equal(reentries, WORKERS * ORDERS_EACH);
  console.log(`   Exact, with ${reentries} re-entries.`);
}

async function showCrash(holder: Worker, waiter: Worker): Promise<void> {
  console.log(`\n3. A holder dies (its lease is ${LEASE_MS / 1000} s, renewed while it lives)`);
  assert.ok(await ask(holder, { take: 'report', waitMs: 0 }), 'A free lock was refused');
  assert.ok(!(await ask(waiter, { take: 'report', waitMs: 0 })), 'Two processes held the lock');
  const granted = ask<boolean>(waiter, { take: 'report', waitMs: 5 * LEASE_MS });
  console.log(`   Process ${holder.pid} holds the lock, and process ${waiter.pid} waits.`);

  await holder.kill();
  const killedAt = performance.now();
  console.log(`   Process ${holder.pid} is killed with SIGKILL.`);
  assert.ok(await granted, 'The lock did not pass to the waiter');
  console.log(`   Process ${waiter.pid} has the lock ${((performance.now() - killedAt) / 1000).toFixed(1)} s later.`);
}

async function sell(sku: string, locked: boolean): Promise<Sales & { left: number }> {
  await db.set(`stock:${sku}`, STOCK);
  const all = await Promise.all(
    workers.map((worker) => ask<Sales>(worker, { sell: sku, orders: ORDERS_EACH, locked })),
  );
  const total = (field: keyof Sales) => all.reduce((sum, sales) => sum + sales[field], 0);
  const left = Number(await db.get(`stock:${sku}`));
  console.log(`   Sold ${total('sold')}, and the stock count says ${left} left.`);
  return { sold: total('sold'), reentries: total('reentries'), left };
}

function ask<T>(worker: Worker, command: Command): Promise<T> {
  worker.send(command);
  return worker.next<T>();
}
