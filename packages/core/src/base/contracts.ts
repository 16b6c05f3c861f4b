// What the engine asks of a kind of lock. A protocol has no timers, loops or retries: those are the engine's.
import type { Fault } from './fault.js';

/** The kinds of lock that can be held. */
export type LockKind = 'lock' | 'fenced' | 'fair' | 'read' | 'write' | 'semaphore';

/** Called once, never synchronously. `sentAt` is no later than the moment the request left. */
export type Done<T = number> = (fault: Fault | undefined, answer: T, sentAt: number) => void;

export interface Attempt {
  readonly owner: string;
  readonly ttlMs: number;
  /** Whether the caller stays if it is busy, and so may leave a mark or take a place in Redis. */
  readonly waits: boolean;
  /** The owner id of the hold that a read is nested in. */
  readonly within: string | undefined;
}

/** An attempt that succeeded in time. */
export interface Grant {
  readonly owner: string;
  readonly answer: number;
  readonly sentAt: number;
  readonly receivedAt: number;
  /** Since when this process has had the lock without a break, if it was handed over. */
  readonly turnStartedAt: number | undefined;
}

export interface Update {
  readonly owner: string;
  readonly ttlMs: number;
  /** What the last update answered, or 0. Only a writer that knows it may shorten the lease. */
  readonly stamp: number;
  /** The re-entry count, or 0 to leave it. */
  readonly count: number;
  /** Whether the caller will rely on a longer lease, so that replicas must have it. */
  readonly confirm: boolean;
}

/**
 * - `announce`: wake the waiters.
 * - `hand-over`: wake nobody, as a local waiter's attempt follows at once.
 * - `undo`: announce, and stay behind an attempt that is still on its way.
 */
export type ReleaseMode = 'announce' | 'hand-over' | 'undo';

/** A subscription to the messages that say "ask again". */
export interface Watch {
  /** The last sign of life on a confirmed subscription, or `undefined` while there is none. */
  readonly heardAt: number | undefined;
  stop(): void;
}

/** The half of a protocol that waiting needs. */
export interface Gate {
  readonly name: string;
  readonly kind: LockKind | 'latch';
  /** How many may hold it at once. */
  readonly capacity: number;
  /**
   * Answers with a positive number for a grant (the token, if fenced), or minus the time until the next try.
   * A nested read answers 0 if the hold that it is `within` has gone.
   */
  attempt(attempt: Attempt, done: Done): void;
  /** Ends the owner's hold (after `keepMs`) or place. Answers 0 if it held nothing, else 1 + the clients woken. */
  release(owner: string, keepMs: number, mode: ReleaseMode, done: Done): void;
  /** Calls `wake` on each message, and whenever messages may have been missed. */
  watch(owner: string, wake: () => void): Watch;
}

export interface Protocol extends Gate {
  readonly kind: LockKind;
  /** Answers with a new stamp, or 0 if the owner has lost the lock. */
  update(update: Update, done: Done): void;
  holders(done: Done<Holder[]>): void;
}

export interface SemaphoreProtocol extends Protocol {
  setLimit(permits: number, done: Done): void;
}

/** `requestId` makes a repeated write harmless. */
export interface LatchProtocol extends Gate {
  count(done: Done): void;
  /** Answers 2 if it set the count, and 1 if a count was running. */
  start(requestId: string, count: number, ttlMs: number, done: Done): void;
  /** Answers 1 + the count left. */
  countDown(requestId: string, done: Done): void;
}

/** Where plain locks live. */
export interface MutexBackend {
  mutex(name: string): Protocol;
  close(): void;
}

/** Where every kind lives: Redis, or memory. */
export interface Backend extends MutexBackend {
  fenced(name: string, counterTtlMs: number): Protocol;
  fair(name: string): Protocol;
  readWrite(name: string, side: 'read' | 'write'): Protocol;
  semaphore(name: string, permits: number): SemaphoreProtocol;
  latch(name: string): LatchProtocol;
  describe(name: string, done: Done<LockDescription | null>): void;
}

/** One holder of a lock, as Redis has it. */
export interface Holder {
  /** The owner id, which `forceUnlock` takes. */
  owner: string;
  holdCount: number;
  ttlMs: number;
  /** The holder's host. This, `pid` and `startedAt` are known for keyhold's owners, not for Redisson's. */
  host?: string;
  pid?: number;
  /** By the holder's clock. For a fair lock or a write lock, it is when the holder began to wait. */
  startedAt?: Date;
}

/** A held lock of any kind, as Redis has it. */
export interface LockDescription {
  name: string;
  /** A fair lock shows as `lock` while nobody queues, since Redis then has nothing that tells them apart. */
  kind: LockKind;
  /** For `write`, the writer comes first, then its nested reads. */
  holders: Holder[];
  /** The places in a fair lock's queue. For the other kinds, the number of clients that have a waiter. */
  waiters: number;
  /** A semaphore's limit. */
  permits?: number;
  /** The last token that a fenced lock gave out. */
  token?: number;
}
