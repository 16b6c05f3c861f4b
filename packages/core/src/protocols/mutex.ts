import type { Attempt, Done, Holder, LockKind, Protocol, ReleaseMode, Update, Watch } from '../base/contracts.js';
import { hasBraces } from '../redis/keys.js';
import type { Call, Script } from '../redis/script.js';
import type { Store } from '../redis/store.js';
import { readHolders } from './inspection.js';
import { lockChannel, tokenCounter } from './layout.js';
import { FENCED, MUTEX, MUTEX_UPDATE, VOTE } from './scripts.js';
import { Stored } from './stored.js';

/** The plain lock. See lua/mutex.lua. */
export class Mutex extends Stored implements Protocol {
  get kind(): LockKind {
    return 'lock';
  }

  get capacity(): number {
    return 1;
  }

  protected get script(): Script {
    return MUTEX;
  }

  attempt({ owner, ttlMs }: Attempt, done: Done): void {
    // Numbers that go straight to a command travel as text, which Lua is slow to make.
    this.store.run(MUTEX, [this.key], ['acquire', 1, owner, String(ttlMs)], 'confirmed', done);
  }

  update(update: Update, done: Done): void {
    const { owner, ttlMs, stamp, count } = update;
    const channel = stamp > 0 && lockChannel(this.tagged);
    this.sendUpdate(MUTEX_UPDATE, [this.key], ['update', 1, owner, ttlMs, stamp, count, channel], update, done);
  }

  release(owner: string, keepMs: number, mode: ReleaseMode, done: Done): void {
    // '' tells nobody, and false means the usual channel. Usual values are left off the end, so the call is all text.
    const channel = mode === 'hand-over' ? '' : hasBraces(this.key) && lockChannel(this.tagged);
    let call: Call = ['release', 1, owner];
    if (keepMs > 0) call = ['release', 1, owner, channel, keepMs];
    else if (channel !== false) call = ['release', 1, owner, channel];
    this.sendRelease(this.script, [this.key], call, mode, done);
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

  protected override get script(): Script {
    return FENCED;
  }

  override attempt({ owner, ttlMs }: Attempt, done: Done): void {
    const keys = [this.key, tokenCounter(this.tagged)];
    this.store.run(FENCED, keys, ['acquireFenced', 2, owner, String(ttlMs), this.counterTtlMs], 'confirmed', done);
  }
}

/** A plain lock on one of RedLock's nodes. */
export class VotingMutex extends Mutex {
  protected override get script(): Script {
    return VOTE;
  }

  /** An attempt whose busy answer also names the holder. */
  vote({ owner, ttlMs }: Attempt, done: Done<number | [busy: number, holder: string]>): void {
    this.store.run(VOTE, [this.key], ['vote', 1, owner, String(ttlMs)], 'confirmed', done);
  }
}
