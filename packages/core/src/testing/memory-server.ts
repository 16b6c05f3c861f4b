import type { Attempt, Gate, Holder, LockDescription, LockKind, Update } from '../base/contracts.js';
import { Fault } from '../base/fault.js';
import { parseOwnerId } from '../base/owner-id.js';
import { now } from '../base/time.js';

type Kind = Gate['kind'];

interface Tenure {
  readonly kind: LockKind;
  readonly token: number | undefined;
  count: number;
  until: number;
}

/** All that Redis would keep under one name. */
interface Entry {
  readonly shape: string;
  /** A semaphore's permits, or a latch's count. */
  limit: number;
  /** When a latch ends by itself. */
  until: number;
  readonly holders: Map<string, Tenure>;
  /** A fair lock's queue, or the writers that wait. */
  readonly waiting: Set<string>;
}

const SHAPES: Record<Kind, string> = {
  lock: 'lock',
  fenced: 'lock',
  fair: 'lock',
  read: 'read-write lock',
  write: 'read-write lock',
  semaphore: 'semaphore',
  latch: 'latch',
};

const RETRY_MS = 1_000;

/** What the Lua scripts do, in memory. It answers as they do, and throws a Fault for a conflict. */
export class MemoryServer {
  readonly #entries = new Map<string, Entry>();
  readonly #listeners = new Map<string, Set<() => void>>();
  #lastToken = 0;

  attempt(key: string, kind: Kind, capacity: number, { owner, ttlMs, waits, within = '' }: Attempt): number {
    if (kind === 'latch') {
      const latch = this.#find(key, kind);
      return latch ? busy(latch.until) : 1;
    }
    const entry = this.#find(key, kind) ?? this.#create(key, kind, capacity);
    const { holders, waiting } = entry;
    if (kind === 'semaphore') checkLimit(entry, capacity);

    if (within && !holders.has(within)) return 0;

    const tenures = [...holders.values()];
    const blocked =
      kind === 'read'
        ? !holders.has(within) && (waiting.size > 0 || tenures.some((tenure) => tenure.kind === 'write'))
        : holders.size >= capacity || (kind === 'fair' && waiting.size > 0 && waiting.values().next().value !== owner);
    if (blocked) {
      if (waits && (kind === 'fair' || kind === 'write')) waiting.add(owner);
      return busy(tenures.reduce((soonest, { until }) => Math.min(soonest, until), Infinity));
    }
    waiting.delete(owner);
    const token = kind === 'fenced' ? ++this.#lastToken : undefined;
    holders.set(owner, { kind, token, count: 1, until: now() + ttlMs });
    return token ?? 1;
  }

  update(key: string, { owner, ttlMs, count }: Update): number {
    const tenure = this.#find(key)?.holders.get(owner);
    if (!tenure) return 0;
    const until = now() + ttlMs;
    if (until < tenure.until - 10) this.#publish(key);
    tenure.until = until;
    if (count > 0 && tenure.kind !== 'semaphore') tenure.count = count;
    return 1;
  }

  release(key: string, owner: string, keepMs: number, announce: boolean): number {
    const entry = this.#find(key);
    const tenure = entry?.holders.get(owner);
    entry?.waiting.delete(owner);
    if (tenure) tenure.until = now() + keepMs;
    if (tenure?.kind === 'write' && announce) entry!.waiting.clear();
    this.#find(key);
    const listeners = announce ? this.#publish(key) : 0;
    return tenure ? 1 + listeners : 0;
  }

  holders(key: string, kind: LockKind): Holder[] {
    const tenures = [...(this.#find(key, kind)?.holders ?? [])];
    return tenures
      .filter(([, tenure]) => tenure.kind === kind || SHAPES[kind] === 'lock')
      .map(([owner, { count, until }]) => ({
        owner,
        holdCount: count,
        ttlMs: Math.ceil(until - now()),
        ...parseOwnerId(owner),
      }));
  }

  describe(key: string, name: string): LockDescription | null {
    const entry = this.#find(key);
    const kinds = [...(entry?.holders.values() ?? [])].map(({ kind }) => kind);
    const kind = kinds.includes('write') ? 'write' : kinds[0];
    if (!entry || !kind) return null;
    const holders = [...this.holders(key, kind), ...(kind === 'write' ? this.holders(key, 'read') : [])];
    const waiters = this.#listeners.get(key)?.size ?? 0;
    const { token } = entry.holders.get(holders[0]!.owner)!;
    return {
      name,
      kind,
      holders,
      waiters,
      ...(token && { token }),
      ...(kind === 'semaphore' && { permits: entry.limit }),
    };
  }

  setLimit(key: string, from: number, to: number): number {
    const entry = this.#find(key, 'semaphore');
    if (entry && entry.limit !== to) checkLimit(entry, from);
    if (entry) entry.limit = to;
    this.#publish(key);
    return 1;
  }

  count(key: string): number {
    return this.#find(key, 'latch')?.limit ?? 0;
  }

  start(key: string, count: number, ttlMs: number): number {
    if (this.count(key) > 0) return 1;
    this.#create(key, 'latch', count).until = now() + (ttlMs || Infinity);
    return 2;
  }

  countDown(key: string): number {
    const latch = this.#find(key, 'latch');
    if (latch && --latch.limit === 0) this.remove(key);
    return 1 + (latch?.limit ?? 0);
  }

  remove(key: string): void {
    this.#entries.delete(key);
    this.#publish(key);
  }

  /** Returns the function that ends the subscription. */
  subscribe(key: string, listener: () => void): () => void {
    const listeners = this.#listeners.get(key) ?? new Set();
    this.#listeners.set(key, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(key);
    };
  }

  #publish(key: string): number {
    const listeners = [...(this.#listeners.get(key) ?? [])];
    for (const listener of listeners) listener();
    return listeners.length;
  }

  /** Applies expiry first. */
  #find(key: string, kind?: Kind): Entry | undefined {
    const entry = this.#entries.get(key);
    if (!entry) return undefined;
    const time = now();
    for (const [owner, { until }] of entry.holders) if (until <= time) entry.holders.delete(owner);
    if (entry.holders.size + entry.waiting.size === 0 && entry.until <= time) {
      this.#entries.delete(key);
      return undefined;
    }
    if (kind && SHAPES[kind] !== entry.shape) throw new Fault('conflict', `it is a ${entry.shape}`);
    return entry;
  }

  #create(key: string, kind: Kind, limit: number): Entry {
    const entry: Entry = { shape: SHAPES[kind], limit, until: -Infinity, holders: new Map(), waiting: new Set() };
    this.#entries.set(key, entry);
    return entry;
  }
}

/** Never 0, which is another answer, though `until` may have passed since the entry was read. */
const busy = (until: number): number => -Math.min(Math.max(Math.ceil(until - now()), 1), RETRY_MS);

function checkLimit({ limit }: Entry, expected: number): void {
  if (limit !== expected) throw new Fault('conflict', `its limit is ${limit} permits, not ${expected}`);
}
