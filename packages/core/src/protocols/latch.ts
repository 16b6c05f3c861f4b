import type { Attempt, Done, LatchProtocol, ReleaseMode, Watch } from '../base/contracts.js';
import { soon } from '../base/time.js';
import { latchChannel, latchReceipt, semaphoreHolders } from './layout.js';
import { LATCH } from './scripts.js';
import { Stored } from './stored.js';

/** A count that waiters pass at zero. See lua/latch.lua. */
export class Latch extends Stored implements LatchProtocol {
  readonly kind = 'latch';
  readonly capacity = Infinity;
  // Redisson adds braces here even to a name that has some.
  readonly #channel = latchChannel(this.store.tagged(this.key, `{${this.key}}`));
  /** A write is repeated for one command timeout at most. The rest is for copies that the network delays. */
  readonly #receiptTtlMs = 5 * this.store.settings.commandTimeoutMs;

  attempt(_attempt: Attempt, done: Done): void {
    this.store.run(LATCH, [this.key], ['pass', 1], 'direct', done);
  }

  /** Passing a latch takes nothing, so there is nothing to give back. */
  release(_owner: string, _keepMs: number, _mode: ReleaseMode, done: Done): void {
    soon(done.bind(undefined, undefined, 0, 0));
  }

  watch(_owner: string, wake: () => void): Watch {
    return this.store.watch(this.key, this.#channel, wake);
  }

  count(done: Done): void {
    this.store.run(LATCH, [this.key], ['count', 1], 'direct', done);
  }

  start(requestId: string, count: number, ttlMs: number, done: Done): void {
    const call = ['start', 3, this.#receiptTtlMs, this.#channel, count, ttlMs] as const;
    this.store.run(LATCH, this.#keys(requestId), call, 'confirmed', done);
  }

  countDown(requestId: string, done: Done): void {
    const call = ['countDown', 3, this.#receiptTtlMs, this.#channel] as const;
    this.store.run(LATCH, this.#keys(requestId), call, 'confirmed', done);
  }

  #keys(requestId: string): string[] {
    return [this.key, latchReceipt(this.tagged, requestId), semaphoreHolders(this.tagged)];
  }
}
