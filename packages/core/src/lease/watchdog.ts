import { Fifo } from '../base/fifo.js';
import type { Timer } from '../base/time.js';
import type { Lease } from './lease.js';

/** A round is paced, so that it neither stalls the event loop nor floods Redis ahead of other calls. */
const SLICE = 512;
const SLICE_GAP_MS = 2;

/** The registry of a client's live leases. It renews them all every third of the timeout, on one timer. */
export class Watchdog {
  readonly roundMs: number;
  readonly #leases = new Fifo<Lease>();
  readonly #retries = new Set<Lease>();
  #roundTimer: Timer | undefined;
  #retryTimer: Timer | undefined;

  constructor(timeoutMs: number) {
    this.roundMs = timeoutMs / 3;
  }

  get leases(): Lease[] {
    return this.#leases.toArray();
  }

  get idle(): boolean {
    return !this.#leases.first;
  }

  add(lease: Lease): void {
    this.#leases.push(lease);
    this.#roundTimer ??= setInterval(this.#round, this.roundMs).unref();
  }

  remove(lease: Lease): void {
    lease.fifo?.remove(lease);
  }

  /** Tries again well before the next round. */
  retry(lease: Lease): void {
    this.#retries.add(lease);
    this.#retryTimer ??= setTimeout(() => {
      this.#retryTimer = undefined;
      renewInSlices([...this.#retries], 0);
      this.#retries.clear();
    }, this.roundMs / 10).unref();
  }

  stop(): void {
    clearInterval(this.#roundTimer);
    clearTimeout(this.#retryTimer);
    this.#roundTimer = this.#retryTimer = undefined;
    this.#retries.clear();
  }

  readonly #round = (): void => {
    if (this.idle) this.stop();
    else renewInSlices(this.leases, 0);
  };
}

function renewInSlices(leases: Lease[], start: number): void {
  const end = Math.min(start + SLICE, leases.length);
  for (let i = start; i < end; i++) leases[i]!.renew();
  if (end < leases.length) setTimeout(renewInSlices, SLICE_GAP_MS, leases, end).unref();
}
