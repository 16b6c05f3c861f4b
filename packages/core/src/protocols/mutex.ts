import type { Attempt, Done, Holder, LockKind, Protocol, ReleaseMode, Update, Watch } from '../base/contracts.js';
import type { Call } from '../redis/script.js';
import type { Store } from '../redis/store.js';
import { readHolders } from './inspection.js';
import { lockChannel, tokenCounter } from './layout.js';
import { MUTEX } from './scripts.js';
import { Stored } from './stored.js';

/** The plain lock. See lua/mutex.lua. */
export class Mutex extends Stored implements Protocol {
  get kind(): LockKind {
    return 'lock';
  }

  readonly capacity = 1;

  attempt({ owner, ttlMs }: Attempt, done: Done): void {
    // Numbers that go straight to a command travel as text, which Lua is slow to make.
    this.store.run(MUTEX, [this.key], ['acquire', 1, owner, String(ttlMs)], 'confirmed', done);
  }

  /** An attempt whose busy answer also names the holder. */
  vote({ owner, ttlMs }: Attempt, done: Done<number | [busy: number, holder: string]>): void {
    this.store.run(MUTEX, [this.key], ['vote', 1, owner, String(ttlMs)], 'confirmed', done);
  }

  update(update: Update, done: Done): void {
    const { owner, ttlMs, stamp, count } = update;
    this.sendUpdate(MUTEX, [this.key], ['update', 1, owner, ttlMs, stamp, count], update, done);
  }

  release(owner: string, keepMs: number, mode: ReleaseMode, done: Done): void {
    const call: Call =
      mode === 'hand-over' ? ['release', 1, owner, keepMs] : ['release', 1, owner, keepMs, lockChannel(this.tagged)];
    this.sendRelease(MUTEX, [this.key], call, mode, done);
  }

  watch(_owner: string, wake: () => void): Watch {
    return this.store.watch(this.key, lockChannel(this.tagged), wake);
  }

  holders(done: Done<Holder[]>): void {
    readHolders(this.store, this.key, 'lock', done);
  }
}

/** A plain lock whose grants carry a rising token. */
export class FencedMutex extends Mutex {
  constructor(
    store: Store,
    name: string,
    private readonly counterTtlMs: number,
  ) {
    super(store, name);
  }

  override get kind(): LockKind {
    return 'fenced';
  }

  override attempt({ owner, ttlMs }: Attempt, done: Done): void {
    const keys = [this.key, tokenCounter(this.tagged)];
    this.store.run(MUTEX, keys, ['acquireFenced', 2, owner, String(ttlMs), this.counterTtlMs], 'confirmed', done);
  }
}
