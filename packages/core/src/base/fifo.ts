/** An item of at most one Fifo at a time. */
export interface Queued<T extends Queued<T>> {
  fifo: Fifo<T> | undefined;
  ahead: T | undefined;
  behind: T | undefined;
}

/** A queue that any item can leave in constant time, as waiters do when they time out. */
export class Fifo<T extends Queued<T>> {
  size = 0;
  first: T | undefined;
  #last: T | undefined;

  push(item: T): void {
    this.size++;
    item.fifo = this;
    item.ahead = this.#last;
    if (this.#last) this.#last.behind = item;
    else this.first = item;
    this.#last = item;
  }

  remove(item: T): void {
    this.size--;
    if (item.ahead) item.ahead.behind = item.behind;
    else this.first = item.behind;
    if (item.behind) item.behind.ahead = item.ahead;
    else this.#last = item.ahead;
    item.fifo = item.ahead = item.behind = undefined;
  }

  toArray(): T[] {
    const items: T[] = [];
    for (let item = this.first; item; item = item.behind) items.push(item);
    return items;
  }
}
