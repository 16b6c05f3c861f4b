import { Fifo } from '../base/fifo.js';
import type { Waiter } from './waiter.js';

/** The waiters of one line, each either queued or asking Redis. The parts that only contention needs come late. */
export class WaitQueue {
  readonly #asking = new Fifo<Waiter>();
  /** Those that have asked and been turned away, who go before the `#newcomers`. */
  #returned: Fifo<Waiter> | undefined;
  #newcomers: Fifo<Waiter> | undefined;
  /** Queued waiters that are past their time, with no answer yet. */
  #overdue: Set<Waiter> | undefined;

  /** The next to ask. */
  get next(): Waiter | undefined {
    return this.#returned?.first ?? this.#newcomers?.first;
  }

  get askingCount(): number {
    return this.#asking.size;
  }

  toArray(): Waiter[] {
    return [this.#returned, this.#newcomers, this.#asking].flatMap((fifo) => fifo?.toArray() ?? []);
  }

  isAsking(waiter: Waiter): boolean {
    return waiter.fifo === this.#asking;
  }

  add(waiter: Waiter): void {
    (this.#newcomers ??= new Fifo()).push(waiter);
    this.noteOverdue(waiter);
  }

  putBack(waiter: Waiter): void {
    (this.#returned ??= new Fifo()).push(waiter);
    this.noteOverdue(waiter);
  }

  markAsking(waiter: Waiter): void {
    this.remove(waiter);
    this.#asking.push(waiter);
  }

  remove(waiter: Waiter): void {
    waiter.fifo?.remove(waiter);
    this.#overdue?.delete(waiter);
  }

  /** One that is asking is left to get an answer of its own. */
  noteOverdue(waiter: Waiter): void {
    if (waiter.overdue && !this.isAsking(waiter)) (this.#overdue ??= new Set()).add(waiter);
  }

  timeOutOverdue(): void {
    if (this.#overdue) for (const waiter of this.#overdue) waiter.timeOut();
  }
}
