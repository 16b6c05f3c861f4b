import { EventEmitter } from 'node:events';
import type { FencedHold } from './api/hold.js';
import { Latch, type CountDownLatch } from './api/latch.js';
import type { Lock, ReadWriteLock, Semaphore } from './api/lock.js';
import { MultiLock, SemaphoreLock, SingleLock } from './api/locks.js';
import type { Backend, LockDescription, MutexBackend } from './base/contracts.js';
import type { Degraded, LockEvents } from './base/events.js';
import {
  checkFunction,
  checkInteger,
  checkName,
  checkNames,
  checkOptionNames,
  checkWait,
  type Settings,
} from './base/options.js';
import { Announcer, warnOfListener } from './engine/announcer.js';
import { Engine } from './engine/engine.js';
import { runIn } from './ownership/context.js';

/** How to close a client. */
export interface CloseOptions {
  /** How long present holds may go on. Default 5 000. */
  drainMs?: number;
}

/** Options of a fenced lock. */
export interface FencedLockOptions {
  /** Deletes the token counter this long after its last use, for names that come and go. By default it stays. */
  counterTtlMs?: number;
}

/** What every client has: plain locks, events and shutdown. */
export class BaseLockClient<B extends MutexBackend = MutexBackend> extends EventEmitter<LockEvents> {
  /** @internal */
  protected readonly engine: Engine;
  /** @internal */
  protected readonly backend: B;
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(settings: Settings, connect: (degraded: Degraded) => B) {
    super({ captureRejections: true });
    Object.assign(this, { [EventEmitter.captureRejectionSymbol]: warnOfListener });
    const announcer = new Announcer(this);
    this.engine = new Engine(settings, announcer);
    this.backend = connect((event) => announcer.emit('degraded', event));
  }

  /** A reentrant lock. Any name of up to 4096 characters works. */
  getLock(name: string): Lock {
    return new SingleLock(this.engine, this.backend.mutex(checkName(name)));
  }

  /** All of up to 1000 plain locks, or none. The order of the names does not matter. */
  getMultiLock(names: Iterable<string>): Lock {
    const protocols = checkNames(names).map((name) => this.backend.mutex(name));
    return new MultiLock(this.engine, protocols);
  }

  /** Runs `fn` owning no lock of any client. Use it for work that a holder starts but does not wait for. */
  detached<T>(fn: () => T): T {
    checkFunction('detached', fn);
    return runIn(undefined, fn);
  }

  /**
   * Rejects waiters and new acquisitions, and waits for present holds to end. After `drainMs` it aborts their signals
   * and leaves their keys to expire. It closes only its own connections, and is safe to call twice.
   */
  async close(options: CloseOptions = {}): Promise<void> {
    checkOptionNames(options, ['drainMs']);
    const drainMs = checkWait('drainMs', options.drainMs ?? 5_000);
    this.#closing ??= this.engine.drain(drainMs).then(() => this.backend.close());
    await this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/** Every kind of lock on one Redis deployment. Make one per process, with {@link createLockClient}. */
export class LockClient extends BaseLockClient<Backend> {
  /** A plain lock whose holds carry a rising `token`, with which a resource can refuse a stale holder. */
  getFencedLock(name: string, options: FencedLockOptions = {}): Lock<FencedHold> {
    checkOptionNames(options, ['counterTtlMs']);
    const ttlMs =
      options.counterTtlMs === undefined ? 0 : checkInteger('counterTtlMs', options.counterTtlMs, 1, 10 ** 12);
    return new SingleLock(this.engine, this.backend.fenced(checkName(name), ttlMs)) as Lock as Lock<FencedHold>;
  }

  /** A lock that serves its waiters in order of arrival, across processes. */
  getFairLock(name: string): Lock {
    return new SingleLock(this.engine, this.backend.fair(checkName(name)));
  }

  /** Many readers or one writer. A waiting writer holds back new readers. */
  getReadWriteLock(name: string): ReadWriteLock {
    const checked = checkName(name);
    const reading = new SingleLock(this.engine, this.backend.readWrite(checked, 'read'));
    const writing = new SingleLock(this.engine, this.backend.readWrite(checked, 'write'));
    return { name: checked, readLock: () => reading, writeLock: () => writing };
  }

  /** At most `permits` holders across all processes. */
  getSemaphore(name: string, permits: number): Semaphore {
    return new SemaphoreLock(this.engine, this.backend.semaphore(checkName(name), checkInteger('permits', permits, 1)));
  }

  /** A count that code in any process can lower, or wait on. */
  getCountDownLatch(name: string): CountDownLatch {
    return new Latch(this.engine, this.backend.latch(checkName(name)));
  }

  /** Whatever kind of lock is held under a name, with all its holders. `null` if it is free, or not a lock. */
  async describe(name: string): Promise<LockDescription | null> {
    const checked = checkName(name);
    return this.engine.errands.ask<LockDescription | null>(checked, (done) => {
      this.backend.describe(checked, (fault, description, sentAt) => {
        if (fault?.kind === 'conflict') done(undefined, null, sentAt);
        else done(fault, description, sentAt);
      });
    });
  }
}
