import type { Redis } from 'ioredis';
import type { LockClient } from 'keyhold';

/** On a miss, one caller across all instances runs `load`. The others wait, and then read what it stored. */
export async function cached(
  locks: LockClient,
  cache: Redis,
  key: string,
  ttlMs: number,
  load: () => Promise<string>,
): Promise<string> {
  const hit = await cache.get(key);
  if (hit !== null) return hit;

  return locks.getLock(`lock:${key}`).withLock(async () => {
    const filled = await cache.get(key);
    if (filled !== null) return filled;
    const value = await load();
    await cache.set(key, value, 'PX', ttlMs);
    return value;
  });
}
