/** One direction of a proxied connection. Steps run in order, each when it is due and the lane is not held. */
export class Lane {
  readonly #queue: { dueAt: number; step: () => void }[] = [];
  readonly #isHeld: () => boolean;
  #timer: NodeJS.Timeout | undefined;

  constructor(isHeld: () => boolean) {
    this.#isHeld = isHeld;
  }

  push(delayMs: number, step: () => void): void {
    this.#queue.push({ dueAt: performance.now() + delayMs, step });
    if (this.#queue.length === 1) this.#drain();
  }

  /** Makes everything that is queued due now. */
  flush(): void {
    for (const entry of this.#queue) entry.dueAt = 0;
    this.#drain();
  }

  clear(): void {
    this.#queue.length = 0;
    clearTimeout(this.#timer);
  }

  readonly #drain = (): void => {
    clearTimeout(this.#timer);
    while (this.#queue[0] && !this.#isHeld()) {
      const remainingMs = this.#queue[0].dueAt - performance.now();
      if (remainingMs > 0) {
        this.#timer = setTimeout(this.#drain, remainingMs);
        return;
      }
      this.#queue.shift()!.step();
    }
  };
}
