import type { Redis } from 'ioredis';
import type { LockClient } from 'keyhold';

/** Read, check, write. Without a lock, two callers read the same count and both sell the last item. */
export async function deduct(db: Redis, sku: string): Promise<boolean> {
  const left = Number(await db.get(`stock:${sku}`));
  if (left < 1) return false;
  await db.set(`stock:${sku}`, left - 1);
  return true;
}

/** Safe on its own, and inside a caller that already holds the lock. */
export function reserve(locks: LockClient, db: Redis, sku: string): Promise<boolean> {
  return locks.getLock(`lock:stock:${sku}`).withLock(() => deduct(db, sku));
}

export async function placeOrder(locks: LockClient, db: Redis, sku: string, customer: string): Promise<boolean> {
  const lock = locks.getLock(`lock:stock:${sku}`);
  if (!(await lock.tryLock(20_000))) throw new Error('The shop is busy; try again');
  try {
    const alreadyBought = await db.sismember(`buyers:${sku}`, customer);
    if (alreadyBought || !(await reserve(locks, db, sku))) return false; // re-enters
    await db.sadd(`buyers:${sku}`, customer);
    return true;
  } finally {
    await lock.unlock();
  }
}
