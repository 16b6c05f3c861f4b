// Reads who holds a lock. See lua/inspect.lua. Each read names one key, so it also works while a slot migrates.
import type { Done, Holder, LockDescription, LockKind } from '../base/contracts.js';
import { Fault } from '../base/fault.js';
import { parseOwnerId } from '../base/owner-id.js';
import type { Call } from '../redis/script.js';
import type { Store } from '../redis/store.js';
import * as layout from './layout.js';
import { INSPECT } from './scripts.js';

type Entries = (string | number)[];
type View = [shape: 'free' | 'lock' | 'read-write' | 'counter', ...entries: Entries];
type HeldAs = 'lock' | 'read' | 'write' | 'semaphore';

const SHAPES = { lock: 'lock', read: 'read-write', write: 'read-write', semaphore: 'counter' } as const;

/** The holders of one kind. Anything else at the key is a conflict. */
export function readHolders(store: Store, key: string, kind: HeldAs, done: Done<Holder[]>): void {
  const read = async () => {
    const [shape, ...entries] = await ask<View>(store, key, ['describe', 1, store.tagged(key)]);
    if (shape === 'free') return [];
    if (shape !== SHAPES[kind]) throw new Fault('conflict', 'the key holds another kind of lock, or other data');
    if (kind === 'semaphore') return (await readPermits(store, key)).holders;
    return toHolders(entries, kind === 'write');
  };
  report(read(), done);
}

/** Whatever lock is held at the name, or `null` if there is none. */
export function describe(store: Store, name: string, done: Done<LockDescription | null>): void {
  const key = store.prefix + name;
  const tagged = store.tagged(key);
  const listeners = (channel: string) => ask<number>(store, key, ['listeners', 1, channel]);
  const measure = (sideKey: string) => ask<number>(store, sideKey, ['measure', 1]);

  const read = async (): Promise<LockDescription | null> => {
    const [shape, ...entries] = await ask<View>(store, key, ['describe', 1, tagged]);
    if (shape === 'free') return null;
    if (shape === 'counter') {
      const { holders, taken } = await readPermits(store, key);
      if (holders.length === 0) return null;
      const waiters = await listeners(layout.semaphoreChannel(tagged));
      return { name, kind: 'semaphore', holders, waiters, permits: Number(entries[0]) + taken };
    }
    if (shape === 'read-write') {
      const writers = toHolders(entries, true);
      const holders = [...writers, ...toHolders(entries, false)];
      if (holders.length === 0) return null;
      const waiters = await listeners(layout.readWriteChannel(tagged));
      return { name, kind: writers.length > 0 ? 'write' : 'read', holders, waiters };
    }
    const [queued, token, listening] = await Promise.all([
      measure(layout.fairQueue(tagged)),
      measure(layout.tokenCounter(tagged)),
      listeners(layout.lockChannel(tagged)),
    ]);
    const kind: LockKind = queued > 0 ? 'fair' : token > 0 ? 'fenced' : 'lock';
    return { name, kind, holders: toHolders(entries, false), waiters: queued + listening, ...(token > 0 && { token }) };
  };
  report(read(), done);
}

async function readPermits(store: Store, key: string): Promise<{ holders: Holder[]; taken: number }> {
  const [taken, ...entries] = await ask<Entries>(store, layout.semaphoreHolders(store.tagged(key)), ['permits', 1]);
  return { holders: toHolders(entries, false), taken: Number(taken) };
}

/** The writers among the entries, or all the others. */
function toHolders(entries: Entries, writers: boolean): Holder[] {
  const holders: Holder[] = [];
  for (let i = 0; i < entries.length; i += 3) {
    const field = String(entries[i]);
    if (field.endsWith(layout.WRITER_SUFFIX) !== writers) continue;
    const owner = writers ? field.slice(0, -layout.WRITER_SUFFIX.length) : field;
    holders.push({ owner, holdCount: Number(entries[i + 1]), ttlMs: Number(entries[i + 2]), ...parseOwnerId(owner) });
  }
  return holders;
}

function ask<T>(store: Store, key: string, call: Call): Promise<T> {
  return new Promise((resolve, reject) => {
    store.run<T>(INSPECT, [key], call, 'direct', (fault, answer) => {
      if (fault) reject(fault);
      else resolve(answer);
    });
  });
}

function report<T>(reading: Promise<T>, done: Done<T>): void {
  reading.then(
    (answer) => done(undefined, answer, 0),
    (fault: unknown) => done(fault as Fault, undefined as never, 0),
  );
}
