import type { Alarm, Alarms } from '../base/alarms.js';
import type { Gate, Grant } from '../base/contracts.js';
import { noAnswer, type Fault } from '../base/fault.js';
import type { Fifo, Queued } from '../base/fifo.js';
import { now } from '../base/time.js';
import { listen, stopListening } from './cancellation.js';

/** Where a waiter waits: a line, or the turn to re-enter. */
export interface Place {
  /** Why Redis last failed to answer. */
  readonly fault: Fault | undefined;
  /** The waiter's time is up. Returns whether the lock is known to be busy; if not, it stays until that is known. */
  overdue(waiter: Waiter): boolean;
  leave(waiter: Waiter): void;
}

/** A wait that ends this close to the deadline may leave no time for the request that follows it. */
export const LAST_MOMENT_MS = 100;

/** When a call may answer "busy", and when it must answer something. */
export interface Limits {
  readonly startedAt: number;
  readonly waitUntil: number;
  readonly giveUpAt: number;
}

export function limitsFor(waitMs: number, commandTimeoutMs: number): Limits {
  const startedAt = now();
  return { startedAt, waitUntil: startedAt + waitMs, giveUpAt: startedAt + Math.max(waitMs, commandTimeoutMs) };
}

/** One blocked call. It settles exactly once, within its limits, whatever Redis does. */
export abstract class Waiter implements Queued<Waiter> {
  fifo: Fifo<Waiter> | undefined;
  ahead: Waiter | undefined;
  behind: Waiter | undefined;

  place: Place | undefined;
  settled = false;
  /** Past `waitUntil`: the next news that the lock is busy ends the wait. */
  overdue: boolean;
  /** The id of its latest attempt. */
  owner = '';
  /** Redis may have something under that id, so the id must be kept, and undone on leaving. */
  dirty = false;
  within: string | undefined;
  #alarm: Alarm | undefined;

  constructor(
    readonly gate: Gate,
    readonly ttlMs: number,
    readonly limits: Limits,
    private readonly signal: AbortSignal | undefined,
  ) {
    this.overdue = limits.waitUntil <= limits.startedAt;
  }

  /** Finds the waiter a place, or settles it. */
  abstract enter(): void;
  /** Redis has granted the attempt. Must call `settle`. */
  abstract accept(grant: Grant): void;
  /** Redis no longer has the hold that this one is `within`, and the waiter has lost its place. */
  onOuterGone?(): void;
  protected abstract onBusy(): void;
  protected abstract onError(error: unknown): void;

  start(alarms: Alarms): void {
    if (this.signal?.aborted) this.fail(this.signal.reason);
    else this.enter();
    if (this.settled) return;
    if (this.signal) listen(this.signal, this);
    this.#wakeAt(alarms, this.overdue ? this.limits.giveUpAt : this.limits.waitUntil);
  }

  timeOut(): void {
    if (this.settle()) this.onBusy();
  }

  fail(error: unknown): void {
    if (this.settle()) this.onError(error);
  }

  /** Returns false if it had settled already. */
  protected settle(): boolean {
    if (this.settled) return false;
    this.settled = true;
    this.#alarm?.cancel();
    if (this.signal) stopListening(this.signal, this);
    this.place?.leave(this);
    return true;
  }

  #wakeAt(alarms: Alarms, time: number): void {
    if (time !== Infinity) this.#alarm = alarms.set(time, () => this.#checkClock(alarms));
  }

  #checkClock(alarms: Alarms): void {
    const { waitUntil, giveUpAt } = this.limits;
    const time = now();
    if (time < waitUntil) {
      this.#wakeAt(alarms, waitUntil);
      return;
    }
    this.overdue = true;
    if (this.place!.overdue(this)) this.timeOut();
    else if (time < giveUpAt) this.#wakeAt(alarms, giveUpAt);
    else this.fail((this.place!.fault ?? noAnswer()).toLockError(this.gate.name));
  }
}
