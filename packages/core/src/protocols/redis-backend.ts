import type { Backend, Done, LatchProtocol, LockDescription, Protocol, SemaphoreProtocol } from '../base/contracts.js';
import type { Store } from '../redis/store.js';
import { FairMutex } from './fair.js';
import { describe } from './inspection.js';
import { Latch } from './latch.js';
import { FencedMutex, Mutex } from './mutex.js';
import { ReadWriteSide } from './read-write.js';
import { Permits } from './semaphore.js';

/** Every kind of lock, on one Redis deployment. */
export class RedisBackend implements Backend {
  constructor(private readonly store: Store) {}

  mutex(name: string): Protocol {
    return new Mutex(this.store, name);
  }

  fenced(name: string, counterTtlMs: number): Protocol {
    return new FencedMutex(this.store, name, counterTtlMs);
  }

  fair(name: string): Protocol {
    return new FairMutex(this.store, name);
  }

  readWrite(name: string, side: 'read' | 'write'): Protocol {
    return new ReadWriteSide(this.store, name, side);
  }

  semaphore(name: string, permits: number): SemaphoreProtocol {
    return new Permits(this.store, name, permits);
  }

  latch(name: string): LatchProtocol {
    return new Latch(this.store, name);
  }

  describe(name: string, done: Done<LockDescription | null>): void {
    describe(this.store, name, done);
  }

  close(): void {
    this.store.close();
  }
}
