import type {
  Attempt,
  Backend,
  Done,
  Gate,
  Holder,
  LatchProtocol,
  LockDescription,
  LockKind,
  Protocol,
  ReleaseMode,
  SemaphoreProtocol,
  Update,
  Watch,
} from '../base/contracts.js';
import { clientClosed, Fault } from '../base/fault.js';
import { now, soon } from '../base/time.js';
import type { MemoryServer } from './memory-server.js';

/** One client's way to a MemoryServer, which a test can cut. */
export class MemoryBackend implements Backend {
  #fault: Fault | undefined;
  readonly #wakers = new Set<() => void>();

  constructor(
    readonly server: MemoryServer,
    readonly prefix: string,
  ) {}

  mutex(name: string): Protocol {
    return new MemoryProtocol(this, name, 'lock', 1);
  }

  fenced(name: string): Protocol {
    return new MemoryProtocol(this, name, 'fenced', 1);
  }

  fair(name: string): Protocol {
    return new MemoryProtocol(this, name, 'fair', 1);
  }

  readWrite(name: string, side: 'read' | 'write'): Protocol {
    return new MemoryProtocol(this, name, side, side === 'read' ? Infinity : 1);
  }

  semaphore(name: string, permits: number): SemaphoreProtocol {
    return new MemoryProtocol(this, name, 'semaphore', permits);
  }

  latch(name: string): LatchProtocol {
    return new MemoryProtocol(this, name, 'latch', Infinity);
  }

  describe(name: string, done: Done<LockDescription | null>): void {
    this.run(done, () => this.server.describe(this.prefix + name, name));
  }

  close(): void {
    this.#fault = clientClosed();
  }

  setUnavailable(on: boolean): void {
    if (this.#fault?.kind === 'closed') return;
    this.#fault = on ? new Fault('unsent', 'a test made the locks unreachable') : undefined;
    for (const wake of this.#wakers) wake();
  }

  run<T>(done: Done<T>, operation: () => T): void {
    const sentAt = now();
    let [fault, answer] = [this.#fault, undefined as T];
    try {
      if (!fault) answer = operation();
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      fault = error;
    }
    soon(() => done(fault, answer, sentAt));
  }

  watch(key: string, wake: () => void): Watch {
    const reachable = () => !this.#fault;
    const wakeSoon = () => {
      soon(() => {
        if (this.#wakers.has(wakeSoon)) wake();
      });
    };
    const unsubscribe = this.server.subscribe(key, wakeSoon);
    this.#wakers.add(wakeSoon);
    wakeSoon();
    return {
      get heardAt() {
        return reachable() ? now() : undefined;
      },
      stop: () => {
        this.#wakers.delete(wakeSoon);
        unsubscribe();
      },
    };
  }
}

class MemoryProtocol<K extends Gate['kind']> {
  readonly #key: string;
  readonly #server: MemoryServer;

  constructor(
    private readonly backend: MemoryBackend,
    readonly name: string,
    readonly kind: K,
    public capacity: number,
  ) {
    this.#key = backend.prefix + name;
    this.#server = backend.server;
  }

  attempt(attempt: Attempt, done: Done): void {
    this.backend.run(done, () => this.#server.attempt(this.#key, this.kind, this.capacity, attempt));
  }

  update(update: Update, done: Done): void {
    this.backend.run(done, () => this.#server.update(this.#key, update));
  }

  release(owner: string, keepMs: number, mode: ReleaseMode, done: Done): void {
    this.backend.run(done, () => this.#server.release(this.#key, owner, keepMs, mode !== 'hand-over'));
  }

  watch(_owner: string, wake: () => void): Watch {
    return this.backend.watch(this.#key, wake);
  }

  holders(done: Done<Holder[]>): void {
    this.backend.run(done, () => this.#server.holders(this.#key, this.kind as LockKind));
  }

  setLimit(permits: number, done: Done): void {
    this.backend.run(done, () => {
      const answer = this.#server.setLimit(this.#key, this.capacity, permits);
      this.capacity = permits;
      return answer;
    });
  }

  count(done: Done): void {
    this.backend.run(done, () => this.#server.count(this.#key));
  }

  start(_requestId: string, count: number, ttlMs: number, done: Done): void {
    this.backend.run(done, () => this.#server.start(this.#key, count, ttlMs));
  }

  countDown(_requestId: string, done: Done): void {
    this.backend.run(done, () => this.#server.countDown(this.#key));
  }
}
