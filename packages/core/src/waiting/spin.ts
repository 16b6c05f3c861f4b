// Not the globals, which Jest's fake timers replace: on a frozen clock a spin would never run out.
import { performance } from 'node:perf_hooks';
import { setImmediate } from 'node:timers';

const MAX_SPIN_MS = 0.1;
const MAX_SKIPS = 1024;

/**
 * During a hand-over nobody works under the lock, and with Redis close by, a third of that gap is this process
 * waking from its sleep. So the event loop keeps turning for a moment, and serves everything else as usual.
 * Each spin that runs out doubles the hand-overs that go without one, so a distant Redis costs next to nothing.
 */
export class Spin {
  /** When the present spin runs out, or 0. */
  #until = 0;
  #turning = false;
  #skips = 0;
  #nextSkips = 1;

  start(): void {
    if (this.#skips > 0) this.#skips--;
    else {
      this.#until = performance.now() + MAX_SPIN_MS;
      if (!this.#turning) this.#turn();
    }
  }

  /** The answer has come. */
  stop(): void {
    if (this.#until > 0) this.#nextSkips = Math.ceil(this.#nextSkips / 2);
    this.#until = 0;
  }

  readonly #turn = (): void => {
    this.#turning = this.#until > 0 && performance.now() < this.#until;
    if (this.#turning) setImmediate(this.#turn);
    else if (this.#until > 0) {
      this.#until = 0;
      this.#skips = this.#nextSkips;
      this.#nextSkips = Math.min(2 * this.#nextSkips, MAX_SKIPS);
    }
  };
}
