import { Alarms, type Alarm } from './alarms.js';
import type { Done } from './contracts.js';
import { noAnswer, type Fault } from './fault.js';
import { backoffMs, now } from './time.js';

export type Send<T> = (done: Done<T>, isRetry: boolean) => void;

/** `mayHaveRunBefore` says that an earlier copy of the request may have taken effect. */
export type Report<T> = (fault: Fault | undefined, answer: T, mayHaveRunBefore: boolean) => void;

/** Requests other than attempts: each is repeated through an outage, and reports within the command timeout. */
export class Errands {
  readonly #alarms = new Alarms();
  pending = 0;
  onIdle: (() => void) | undefined;

  constructor(readonly timeoutMs: number) {}

  /** After the timeout is reported, it goes on trying in the background until `persistUntil`. */
  run<T>(send: Send<T>, report: Report<T> | undefined, persistUntil = 0, timeoutMs = this.timeoutMs): void {
    this.begin();
    new Errand(this, send, report, persistUntil).start(this.#alarms, timeoutMs);
  }

  begin(): void {
    this.pending++;
  }

  finish(): void {
    if (--this.pending === 0) this.onIdle?.();
  }

  /** Rejects with the LockError for `lockName`. */
  ask<T>(lockName: string, send: Send<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.run(send, (fault, answer) => {
        if (fault) reject(fault.toLockError(lockName));
        else resolve(answer);
      });
    });
  }
}

class Errand<T> {
  #alarm: Alarm | undefined;
  #lastFault: Fault | undefined;
  #failures = 0;
  #mayHaveRun = false;

  constructor(
    private readonly errands: Errands,
    private readonly send: Send<T>,
    private report: Report<T> | undefined,
    private readonly persistUntil: number,
  ) {}

  start(alarms: Alarms, timeoutMs: number): void {
    if (this.report) {
      this.#alarm = alarms.set(now() + timeoutMs, () => this.#tell(this.#lastFault ?? noAnswer(), undefined as never));
    }
    this.send(this.#done, false);
  }

  readonly #done: Done<T> = (fault, answer) => {
    if (!fault?.transient) {
      this.#tell(fault, answer);
      this.errands.finish();
      return;
    }
    this.#lastFault = fault;
    this.#mayHaveRun ||= fault.mayHaveRun;
    const retry = () => {
      if (this.report || now() < this.persistUntil) this.send(this.#done, true);
      else this.errands.finish();
    };
    setTimeout(retry, backoffMs(++this.#failures)).unref();
  };

  #tell(fault: Fault | undefined, answer: T): void {
    const { report } = this;
    this.report = undefined;
    this.#alarm?.cancel();
    report?.(fault, answer, this.#mayHaveRun);
  }
}
