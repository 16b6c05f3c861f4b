import { LockLostError, type LockClient } from 'keyhold';

/**
 * Runs `lead` on one instance at a time, until `stop` aborts. `lead` must return when its signal aborts: the lock
 * was lost, or this instance is stepping down.
 */
export async function campaign(
  locks: LockClient,
  role: string,
  lead: (signal: AbortSignal) => Promise<void>,
  stop: AbortSignal,
): Promise<void> {
  const lock = locks.getLock(`leader:${role}`);
  while (!stop.aborted) {
    try {
      await lock.withLock((hold) => lead(AbortSignal.any([hold.signal, stop])), { waitMs: Infinity, signal: stop });
    } catch (error) {
      // A deposed leader stands again.
      if (!(error instanceof LockLostError) && error !== stop.reason) throw error;
    }
  }
}
