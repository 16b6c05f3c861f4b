import type { Attempt, Done, Holder, Protocol, ReleaseMode, Update, Watch } from '../base/contracts.js';
import type { Call } from '../redis/script.js';
import type { Store } from '../redis/store.js';
import { readHolders } from './inspection.js';
import { holdMarker, readWriteChannel, waitingWriters, WRITER_SUFFIX } from './layout.js';
import { READ_WRITE } from './scripts.js';
import { Stored } from './stored.js';

/** One side of a read-write lock. See lua/read-write.lua. */
export class ReadWriteSide extends Stored implements Protocol {
  readonly capacity: number;
  readonly #base = this.tagged;

  constructor(
    store: Store,
    name: string,
    readonly kind: 'read' | 'write',
  ) {
    super(store, name);
    this.capacity = kind === 'read' ? Infinity : 1;
  }

  attempt({ owner, ttlMs, waits, within = '' }: Attempt, done: Done): void {
    const field = this.#field(owner);
    const call: Call =
      this.kind === 'read'
        ? ['acquireRead', 3, field, ttlMs, this.#base, within]
        : ['acquireWrite', 3, field, ttlMs, this.#base, waits];
    this.store.run(READ_WRITE, this.#keys(field), call, 'confirmed', done);
  }

  update(update: Update, done: Done): void {
    const field = this.#field(update.owner);
    const call: Call = [
      'update',
      2,
      field,
      update.ttlMs,
      update.stamp,
      update.count,
      this.#base,
      readWriteChannel(this.#base),
    ];
    this.sendUpdate(READ_WRITE, [this.key, holdMarker(this.#base, field)], call, update, done);
  }

  release(owner: string, keepMs: number, mode: ReleaseMode, done: Done): void {
    const field = this.#field(owner);
    const channel = mode !== 'hand-over' && readWriteChannel(this.#base);
    this.sendRelease(READ_WRITE, this.#keys(field), ['release', 3, field, keepMs, this.#base, channel], mode, done);
  }

  watch(_owner: string, wake: () => void): Watch {
    return this.store.watch(this.key, readWriteChannel(this.#base), wake);
  }

  holders(done: Done<Holder[]>): void {
    readHolders(this.store, this.key, this.kind, done);
  }

  #field(owner: string): string {
    return this.kind === 'write' ? owner + WRITER_SUFFIX : owner;
  }

  #keys(field: string): string[] {
    return [this.key, holdMarker(this.#base, field), waitingWriters(this.#base)];
  }
}
