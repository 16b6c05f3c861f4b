import pDefer from 'p-defer';
import type { Gate } from '../base/contracts.js';
import { LockClosedError } from '../base/errors.js';
import { limitsFor, Waiter } from '../waiting/waiter.js';
import type { Engine } from './engine.js';

/** A wait that takes nothing when it ends. */
export class LatchWait extends Waiter {
  readonly answer = pDefer<boolean>();

  constructor(
    private readonly engine: Engine,
    latch: Gate,
    waitMs: number,
    signal: AbortSignal | undefined,
  ) {
    super(latch, Infinity, limitsFor(waitMs, engine.settings.commandTimeoutMs), signal);
  }

  accept(): void {
    this.settle();
    this.answer.resolve(true);
  }

  enter(): void {
    if (this.engine.state === 'open') this.engine.lines.join(this);
    else this.fail(new LockClosedError(this.gate.name));
  }

  protected onBusy(): void {
    this.answer.resolve(false);
  }

  protected onError(error: unknown): void {
    this.answer.reject(error);
  }
}
