import type { Redis } from 'ioredis';
import type { LockClient } from 'keyhold';

/** Gives `false` if the payer has too little. */
export async function transfer(
  locks: LockClient,
  db: Redis,
  from: string,
  to: string,
  cents: number,
): Promise<boolean> {
  if (from === to) throw new RangeError('A transfer needs two different accounts');
  if (!Number.isSafeInteger(cents) || cents <= 0) throw new RangeError('cents must be a positive integer');

  return locks.getMultiLock([`lock:account:${from}`, `lock:account:${to}`]).withLock(async ({ signal }) => {
    const [payer, payee] = await db.hmget('balances', from, to);
    if (Number(payer) < cents) return false;
    signal.throwIfAborted();
    await db.hset('balances', from, Number(payer) - cents, to, Number(payee) + cents);
    return true;
  });
}
