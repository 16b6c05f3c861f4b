import type { LatchProtocol } from '../base/contracts.js';
import type { Send } from '../base/errands.js';
import { checkInteger, checkOptionNames, toTerms, type WaitOptions } from '../base/options.js';
import { newOwnerId } from '../base/owner-id.js';
import type { Engine } from '../engine/engine.js';
import { LatchWait } from '../engine/latch-wait.js';

/** Lets code in any process wait until a count reaches zero. A latch that does not exist is at zero. */
export interface CountDownLatch {
  readonly name: string;
  /**
   * Starts a count, unless one is running.
   * @param options `ttlMs` ends an unfinished count after that long, which lets its waiters through.
   * @returns Whether it set the count.
   */
  trySetCount(count: number, options?: { ttlMs?: number }): Promise<boolean>;
  /** Lowers the count by one, exactly once even if the request is repeated. Resolves to the count left. */
  countDown(): Promise<number>;
  getCount(): Promise<number>;
  /** Resolves to `true` at zero, or to `false` after `waitMs`, which has no limit by default. */
  wait(options?: WaitOptions): Promise<boolean>;
}

export class Latch implements CountDownLatch {
  readonly name: string;

  constructor(
    private readonly engine: Engine,
    private readonly protocol: LatchProtocol,
  ) {
    this.name = protocol.name;
  }

  async trySetCount(count: number, options: { ttlMs?: number } = {}): Promise<boolean> {
    checkInteger('count', count, 1);
    checkOptionNames(options, ['ttlMs']);
    const ttlMs = options.ttlMs === undefined ? 0 : checkInteger('ttlMs', options.ttlMs, 1);
    const requestId = newOwnerId();
    return (await this.#ask((done) => this.protocol.start(requestId, count, ttlMs, done))) === 2;
  }

  async countDown(): Promise<number> {
    const requestId = newOwnerId();
    return (await this.#ask((done) => this.protocol.countDown(requestId, done))) - 1;
  }

  getCount(): Promise<number> {
    return this.#ask((done) => this.protocol.count(done));
  }

  async wait(options: WaitOptions = {}): Promise<boolean> {
    checkOptionNames(options, ['waitMs', 'signal']);
    const { waitMs, signal } = toTerms(options, Infinity);
    const waiter = new LatchWait(this.engine, this.protocol, waitMs, signal);
    waiter.start(this.engine.alarms);
    return waiter.answer.promise;
  }

  #ask(send: Send<number>): Promise<number> {
    return this.engine.errands.ask(this.name, send);
  }
}
