import type { Recorder } from './history.js';
import type { FenceService } from './messages.js';

/** A counter for each fenced lock, which refuses a token lower than one that it has seen. */
export class Fence implements FenceService {
  readonly #highest = new Map<string, number>();
  readonly #values = new Map<string, number>();

  constructor(private readonly record: Recorder) {}

  read(lock: string, token: number): number | null {
    return this.#admits(lock, token) ? (this.#values.get(lock) ?? 0) : null;
  }

  write(lock: string, token: number, value: number): void {
    if (!this.#admits(lock, token)) return;
    this.#values.set(lock, value);
    this.record({ type: 'write', lock, token, value });
  }

  #admits(lock: string, token: number): boolean {
    if (token < (this.#highest.get(lock) ?? 0)) return false;
    this.#highest.set(lock, token);
    return true;
  }
}
