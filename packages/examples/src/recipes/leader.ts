import { LockLostError, type Hold, type LockClient } from 'keyhold';

/**
 * Runs `lead` on one instance at a time, until `stop` aborts. `lead` must return or throw when its signal aborts:
 * the lock was lost, or this instance is stepping down.
 */
export async function campaign(
  locks: LockClient,
  role: string,
  lead: (signal: AbortSignal) => Promise<void>,
  stop: AbortSignal,
): Promise<void> {
  const lock = locks.getLock(`leader:${role}`);
  async function term(hold: Hold): Promise<void> {
    const signal = AbortSignal.any([hold.signal, stop]);
    try {
      if (!signal.aborted) await lead(signal);
    } catch (error) {
      // Timers, streams and drivers each throw an error of their own when they are aborted.
      if (!signal.aborted) throw error;
    }
  }

  while (!stop.aborted) {
    try {
      await lock.withLock(term, { waitMs: Infinity, signal: stop });
    } catch (error) {
      // A deposed leader stands again.
      if (!(error instanceof LockLostError) && error !== stop.reason) throw error;
    }
  }
}
