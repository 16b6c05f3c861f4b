import type { Attempt, Done, Holder, ReleaseMode, SemaphoreProtocol, Update, Watch } from '../base/contracts.js';
import type { Store } from '../redis/store.js';
import { readHolders } from './inspection.js';
import { semaphoreChannel, semaphoreHolders } from './layout.js';
import { SEMAPHORE } from './scripts.js';
import { Stored } from './stored.js';

/** Leased permits. See lua/semaphore.lua. */
export class Permits extends Stored implements SemaphoreProtocol {
  readonly kind = 'semaphore';
  readonly #keys = [this.key, semaphoreHolders(this.tagged)];
  readonly #channel = semaphoreChannel(this.tagged);
  /** The limit before any change that is still unanswered. */
  #agreed: number;

  constructor(
    store: Store,
    name: string,
    public capacity: number,
  ) {
    super(store, name);
    this.#agreed = capacity;
  }

  attempt({ owner, ttlMs }: Attempt, done: Done): void {
    this.store.run(SEMAPHORE, this.#keys, ['acquire', 2, owner, ttlMs, this.capacity], 'confirmed', done);
  }

  update(update: Update, done: Done): void {
    this.sendUpdate(
      SEMAPHORE,
      this.#keys,
      ['update', 2, update.owner, update.ttlMs, update.stamp, this.#channel],
      update,
      done,
    );
  }

  release(owner: string, keepMs: number, mode: ReleaseMode, done: Done): void {
    const channel = mode !== 'hand-over' && this.#channel;
    this.sendRelease(SEMAPHORE, this.#keys, ['release', 2, owner, keepMs, channel], mode, done);
  }

  setLimit(permits: number, done: Done): void {
    // Attempts sent from here on run after the change, so they must name the new limit.
    const before = this.capacity;
    this.capacity = permits;
    const call = ['setLimit', 2, before, permits, this.#channel] as const;
    this.store.run<number>(SEMAPHORE, this.#keys, call, 'confirmed', (fault, answer, sentAt) => {
      if (!fault) this.#agreed = permits;
      else if (this.capacity === permits) this.capacity = this.#agreed;
      done(fault, answer, sentAt);
    });
  }

  watch(_owner: string, wake: () => void): Watch {
    return this.store.watch(this.key, this.#channel, wake);
  }

  holders(done: Done<Holder[]>): void {
    readHolders(this.store, this.key, 'semaphore', done);
  }
}
