import type { Holder } from '../base/contracts.js';
import type { AcquireOptions } from '../base/options.js';
import type { Hold } from './hold.js';

/** Which holder to free. */
export interface ForceUnlockOptions {
  /** An owner id from `inspect`. Without it, whoever holds the lock when it is read. */
  owner?: string;
}

/**
 * A reentrant lock. A hold belongs to the code that runs after the `await` that acquired it, and to all that this
 * code calls or starts. The object is cheap to make, and safe to share between tasks.
 */
export interface Lock<H extends Hold = Hold> {
  readonly name: string;

  /**
   * Takes the lock, to be released with {@link unlock}.
   * @param waitMs How long to wait, from 0 to `Infinity`.
   * @param leaseMs How long to hold it at most. Without it, or with -1, the watchdog renews it.
   * @returns `false` if it stayed busy. An outage is never `false`, but `LOCK_UNAVAILABLE`.
   */
  tryLock(waitMs?: number, leaseMs?: number): Promise<boolean>;

  /** Like {@link tryLock}, but waits without limit. */
  lock(leaseMs?: number): Promise<void>;

  /**
   * Releases the caller's innermost `tryLock` or `lock` hold.
   * @throws `LOCK_NOT_OWNER` if it has none, and `LOCK_LOST` if that hold had been lost.
   */
  unlock(): Promise<void>;

  /**
   * Runs `fn` under the lock, and always releases it.
   * @throws `fn`'s error if there is one. Else `LOCK_LOST`, with `fn`'s result as `value`, if the lock was lost
   * meanwhile. `LOCK_TIMEOUT` if it stayed busy.
   */
  withLock<T>(fn: (hold: H) => T | PromiseLike<T>, options?: AcquireOptions): Promise<T>;

  /**
   * Takes the lock, to be released through the hold, or by `await using`.
   * @throws `LOCK_TIMEOUT` if it stayed busy.
   */
  acquire(options?: AcquireOptions): Promise<H>;

  /** Like {@link acquire}, but gives `null` if it stayed busy, and by default does not wait. */
  tryAcquire(options?: AcquireOptions): Promise<H | null>;

  /** Asks Redis whether anybody holds it. */
  isLocked(): Promise<boolean>;

  /** Asks Redis who holds it. Of several holders, gives the one with the most time left. */
  inspect(): Promise<Holder | null>;

  /**
   * Takes the lock away from its holder, whose code may still be running. It never deletes anything but a lock.
   * @returns Whether it freed a holder.
   */
  forceUnlock(options?: ForceUnlockOptions): Promise<boolean>;

  /** Whether the calling code holds it, by local state and the clock. */
  isHeldByCurrentContext(): boolean;

  /** How many live holds of it the calling code has, by local state and the clock. */
  getHoldCount(): number;
}

/** A lock of which at most a number of holds exist at once. Re-entry takes no further permit. */
export interface Semaphore extends Lock {
  /** The limit that this object goes by. A call fails with `LOCK_CONFLICT` while Redis has another. */
  readonly permits: number;
  /** Changes the limit, here and in Redis. Present holders keep their permits. */
  setPermits(permits: number): Promise<void>;
}

/** Readers overlap, and a writer excludes all. A writer may also read, but a reader may not write. */
export interface ReadWriteLock {
  readonly name: string;
  readLock(): Lock;
  writeLock(): Lock;
}
