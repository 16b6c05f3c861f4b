import { LockNotOwnerError } from '../base/errors.js';
import { checkFunction, checkInteger, MIN_LEASE_MS } from '../base/options.js';
import type { Stake } from '../engine/stake.js';
import { currentContext, including, runIn } from '../ownership/context.js';

/** One acquisition of a lock. Unlike `unlock()`, it works from anywhere that it is passed to. */
export interface Hold extends AsyncDisposable {
  /** Aborts when the lock is lost, with a `LOCK_LOST` error as its reason. A release does not abort it. */
  readonly signal: AbortSignal;
  /**
   * Ends the hold. A second call does nothing.
   * @throws `LOCK_LOST` if it had been lost. `LOCK_UNAVAILABLE` if Redis did not answer, though the hold has ended.
   */
  release(): Promise<void>;
  /** Makes the hold last at least `leaseMs` from now. It never shortens it. */
  extend(leaseMs: number): Promise<void>;
  /** Runs `fn` as the hold's owner, so that it can re-enter. */
  run<T>(fn: () => T): T;
}

/** A hold of a fenced lock. */
export interface FencedHold extends Hold {
  /** Greater than the token of every earlier holder. Have the resource refuse a write with a lower one. */
  readonly token: number;
}

export class StakeHold implements Hold {
  readonly #stake: Stake;

  constructor(stake: Stake) {
    this.#stake = stake;
  }

  get signal(): AbortSignal {
    return this.#stake.signal;
  }

  get token(): number | undefined {
    return this.#stake.token;
  }

  release(): Promise<void> {
    return this.#stake.release();
  }

  async extend(leaseMs: number): Promise<void> {
    const stake = this.#stake;
    checkInteger('leaseMs', leaseMs, MIN_LEASE_MS);
    if (stake.state === 'released') throw stake.loss ?? new LockNotOwnerError(stake.name, 'the hold has been released');
    await stake.extend(leaseMs);
  }

  run<T>(fn: () => T): T {
    checkFunction('run', fn);
    return runIn(including(currentContext(), this.#stake), fn);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#stake.release();
  }
}
