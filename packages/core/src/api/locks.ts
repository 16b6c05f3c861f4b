import type { LockKind, Protocol, SemaphoreProtocol } from '../base/contracts.js';
import type { Fifo } from '../base/fifo.js';
import { checkInteger } from '../base/options.js';
import type { Engine } from '../engine/engine.js';
import { MultiStake } from '../engine/multi-stake.js';
import { SingleStake } from '../engine/single-stake.js';
import type { Stake } from '../engine/stake.js';
import { BaseLock } from './base-lock.js';
import type { Semaphore } from './lock.js';

export class SingleLock<P extends Protocol = Protocol> extends BaseLock {
  constructor(
    engine: Engine,
    protected readonly protocol: P,
  ) {
    super(engine, protocol.name);
  }

  protected get kind(): LockKind {
    return this.protocol.kind;
  }

  protected get protocols(): readonly Protocol[] {
    return [this.protocol];
  }

  protected newStake(unlockable: Fifo<Stake> | undefined): Stake {
    return new SingleStake(this.engine, this.protocol, unlockable);
  }
}

export class MultiLock extends BaseLock {
  protected readonly kind = 'lock';

  constructor(
    engine: Engine,
    /** Sorted by name. */
    protected readonly protocols: readonly Protocol[],
  ) {
    super(engine, JSON.stringify(protocols.map(({ name }) => name)));
  }

  protected newStake(unlockable: Fifo<Stake> | undefined): Stake {
    return new MultiStake(this.engine, this.name, this.protocols, unlockable);
  }
}

export class SemaphoreLock extends SingleLock<SemaphoreProtocol> implements Semaphore {
  get permits(): number {
    return this.protocol.capacity;
  }

  async setPermits(permits: number): Promise<void> {
    checkInteger('permits', permits, 1);
    await this.engine.errands.ask<number>(this.name, (done) => this.protocol.setLimit(permits, done));
  }
}
