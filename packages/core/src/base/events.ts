import type { LockKind } from './contracts.js';
import type { LockError } from './errors.js';

/** What every event about a lock has. */
export interface LockEvent {
  name: string;
  kind: LockKind;
}

/** What every event about a granted hold has. */
export interface HoldEvent extends LockEvent {
  /** The owner id in Redis. Re-entries share it. */
  owner: string;
  /** Whether this hold re-entered another. */
  reentrant: boolean;
}

/**
 * A client's events. Each `acquired` is followed by one `released` or one `lost`. Listeners own no lock. Those of
 * the first four events see the `AsyncLocalStorage` values of the code that asked for the lock.
 */
export interface LockEvents {
  acquired: [event: HoldEvent & { waitedMs: number }];
  released: [event: HoldEvent & { heldMs: number }];
  lost: [event: HoldEvent & { heldMs: number; error: LockError }];
  /** A wait ended with the lock still busy, as `false`, `null` or `LOCK_TIMEOUT`. */
  timeout: [event: LockEvent & { waitedMs: number }];
  /** A renewal had no answer, or too few confirmations. It is tried again while the lease lasts. */
  renewFailed: [event: LockEvent & { owner: string; error: LockError }];
  /** Redis refuses a command, and the client carries on without what it gave. */
  degraded: [event: { feature: 'replica-confirmation' | 'pub-sub'; error: Error }];
}

export type Degraded = (event: LockEvents['degraded'][0]) => void;
