import type { Fault } from '../base/fault.js';
import { Fifo } from '../base/fifo.js';
import type { Place, Waiter } from '../waiting/waiter.js';

export interface Nested extends Waiter {
  /** Its turn has come. */
  reenter(turn: Turn): void;
}

/**
 * The right to re-enter one hold. Parallel branches of a holder share its context, so they take this in turn.
 * A turn lasts until the nested hold and all below it have ended.
 */
export class Turn implements Place {
  readonly fault: Fault | undefined;
  #outer: Turn | undefined;
  #inner: Turn | undefined;
  readonly #waiters = new Fifo<Waiter>();

  request(waiter: Nested): void {
    if (!this.#inner) {
      const inner = (this.#inner = new Turn());
      inner.#outer = this;
      waiter.reenter(inner);
    } else if (waiter.overdue) waiter.timeOut();
    else {
      waiter.place = this;
      this.#waiters.push(waiter);
    }
  }

  overdue(): boolean {
    return true;
  }

  leave(waiter: Waiter): void {
    waiter.fifo?.remove(waiter);
  }

  /** Its hold has ended. A hold below it that lives on takes its place. */
  end(): void {
    const [outer, inner] = [this.#outer, this.#inner];
    this.#outer = this.#inner = undefined;
    if (inner) inner.#outer = outer;
    if (outer) {
      outer.#inner = inner;
      while (!outer.#inner && outer.#waiters.first) outer.request(outer.#shift());
    }
    this.dismissWaiters();
  }

  /** Its hold has ended or been lost, so they look again for a hold to be nested in. */
  dismissWaiters(): void {
    while (this.#waiters.first) this.#shift().enter();
  }

  #shift(): Nested {
    const waiter = this.#waiters.first!;
    this.#waiters.remove(waiter);
    return waiter as Nested;
  }
}
