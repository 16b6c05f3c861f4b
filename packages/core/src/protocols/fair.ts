import type { Attempt, Done, LockKind, ReleaseMode, Watch } from '../base/contracts.js';
import { fairPlaces, fairQueue, lockChannel } from './layout.js';
import { Mutex } from './mutex.js';
import { FAIR } from './scripts.js';

/** A plain lock with a queue in Redis. See lua/fair.lua. */
export class FairMutex extends Mutex {
  readonly #keys = [this.key, fairQueue(this.tagged), fairPlaces(this.tagged)];
  /** A waiter's channel is this and its owner id. */
  readonly #channels = `${lockChannel(this.tagged)}:`;

  override get kind(): LockKind {
    return 'fair';
  }

  override attempt({ owner, ttlMs, waits }: Attempt, done: Done): void {
    const call = ['acquireFair', 3, owner, String(ttlMs), waits, this.#channels] as const;
    this.store.run(FAIR, this.#keys, call, 'confirmed', done);
  }

  override release(owner: string, keepMs: number, mode: ReleaseMode, done: Done): void {
    this.sendRelease(FAIR, this.#keys, ['releaseFair', 3, owner, keepMs, this.#channels], mode, done);
  }

  override watch(owner: string, wake: () => void): Watch {
    return this.store.watch(this.key, this.#channels + owner, wake);
  }
}
