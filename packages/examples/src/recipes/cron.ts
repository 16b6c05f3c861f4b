import type { LockClient } from 'keyhold';

/** Call it from every instance's scheduler. Gives `true` on the one that ran the job. */
export async function runTick(
  locks: LockClient,
  name: string,
  periodMs: number,
  job: (signal: AbortSignal) => Promise<void>,
): Promise<boolean> {
  // The key outlasts a quick job, so an instance whose clock is late still finds the tick taken.
  await using hold = await locks.getLock(`cron:${name}`).tryAcquire({ minHoldMs: Math.floor(periodMs / 2) });
  if (!hold) return false;
  await job(hold.signal);
  return true;
}
