import type { Holder, LockKind, Protocol } from '../base/contracts.js';
import { LockLostError, LockTimeoutError, type LockError } from '../base/errors.js';
import { Fifo } from '../base/fifo.js';
import {
  checkFunction,
  checkOptionNames,
  leaseTerms,
  toTerms,
  typeOf,
  type AcquireOptions,
  type Terms,
} from '../base/options.js';
import { now } from '../base/time.js';
import type { Engine } from '../engine/engine.js';
import { evict } from '../engine/eviction.js';
import { sameFamily, stakesIn } from '../engine/nesting.js';
import type { Form, Stake } from '../engine/stake.js';
import { findUnlockable } from '../engine/unlocking.js';
import { withClaim } from '../ownership/chain.js';
import { currentContext, runIn } from '../ownership/context.js';
import { limitsFor } from '../waiting/waiter.js';
import { StakeHold, type Hold } from './hold.js';
import type { ForceUnlockOptions, Lock } from './lock.js';

const DEFAULT_WAIT_MS = 30_000;

const toHold = (stake: Stake): Hold => new StakeHold(stake);
const timeOut = (stake: Stake, waitMs: number): never => {
  throw new LockTimeoutError(stake.name, waitMs);
};

const TRY_LOCK: Form<boolean> = { inherited: true, granted: () => true, busy: () => false };
const LOCK: Form<undefined> = { inherited: true, granted: () => undefined, busy: timeOut };
const ACQUIRE: Form<Hold> = { inherited: true, granted: toHold, busy: timeOut };
const TRY_ACQUIRE: Form<Hold | null> = { inherited: true, granted: toHold, busy: () => null };
const WITH_LOCK: Form<Hold> = { ...ACQUIRE, inherited: false };

/** The methods of every lock. Those that acquire are not `async`: they must return the grant itself. */
export abstract class BaseLock implements Lock {
  #unlockable: Fifo<Stake> | undefined;

  constructor(
    protected readonly engine: Engine,
    readonly name: string,
  ) {}

  protected abstract get kind(): LockKind;
  /** The locks in Redis that this stands for. */
  protected abstract get protocols(): readonly Protocol[];
  protected abstract newStake(unlockable: Fifo<Stake> | undefined): Stake;

  tryLock(waitMs = 0, leaseMs?: number): Promise<boolean> {
    return this.#take(TRY_LOCK, () => leaseTerms(waitMs, leaseMs), (this.#unlockable ??= new Fifo()));
  }

  lock(leaseMs?: number): Promise<void> {
    return this.#take(LOCK, () => leaseTerms(Infinity, leaseMs), (this.#unlockable ??= new Fifo()));
  }

  acquire(options?: AcquireOptions): Promise<Hold> {
    return this.#take(ACQUIRE, () => toTerms(options, DEFAULT_WAIT_MS));
  }

  tryAcquire(options?: AcquireOptions): Promise<Hold | null> {
    return this.#take(TRY_ACQUIRE, () => toTerms(options, 0));
  }

  unlock(): Promise<void> {
    const found = findUnlockable(this.engine, this.name, this.kind, (this.#unlockable ??= new Fifo()));
    return found instanceof Error ? Promise.reject(found) : found.release();
  }

  async withLock<T>(fn: (hold: Hold) => T | PromiseLike<T>, options?: AcquireOptions): Promise<T> {
    checkFunction('withLock', fn);
    const terms = toTerms(options, DEFAULT_WAIT_MS);
    const context = currentContext();
    const stake = this.newStake(undefined);
    const hold = await stake.take(WITH_LOCK, terms, this.#limits(terms), context);

    let value: T;
    try {
      // Resolved inside the context, as a lazy query builder does its work in `then`.
      value = await runIn(withClaim(context, stake), () => Promise.resolve(fn(hold)));
    } catch (error) {
      await stake.release().catch(() => undefined);
      throw error;
    }
    try {
      await stake.release();
    } catch (error) {
      // Otherwise the work was done under the lock, and the release goes on in the background.
      if ((error as LockError).code !== 'LOCK_LOST') return value;
    }
    const { loss } = stake;
    // The holds of one owner share one error, so the value goes on a copy.
    if (loss) throw Object.assign(new LockLostError(loss.lockName, loss.reason, loss.cause), { value });
    return value;
  }

  async isLocked(): Promise<boolean> {
    return (await this.inspect()) !== null;
  }

  async inspect(): Promise<Holder | null> {
    const holders = (await this.#readHolders()).flat();
    return holders.reduce<Holder | null>((best, holder) => (best && best.ttlMs >= holder.ttlMs ? best : holder), null);
  }

  async forceUnlock(options: ForceUnlockOptions = {}): Promise<boolean> {
    checkOptionNames(options, ['owner']);
    const { owner } = options;
    if (owner !== undefined && typeof owner !== 'string')
      throw new TypeError(`owner must be a string; got ${typeOf(owner)}`);
    const giveUpAt = now() + this.engine.settings.commandTimeoutMs;
    // Only owners that were read are deleted, so a repeated request cannot free whoever comes next.
    const holders = await this.#readHolders();
    const freed = this.protocols.map((protocol, i) => {
      const owners = holders[i]!.map((holder) => holder.owner).filter((id) => id === (owner ?? id));
      return evict(this.engine, protocol, owners, giveUpAt - now());
    });
    return (await Promise.all(freed)).includes(true);
  }

  isHeldByCurrentContext(): boolean {
    return this.getHoldCount() > 0;
  }

  getHoldCount(): number {
    const context = currentContext();
    const counts = this.protocols.map(({ name, kind }) => {
      const stakes = stakesIn(context, this.engine, name);
      return stakes.filter((stake) => sameFamily(kind, stake.kind) && !stake.loss && stake.state === 'held').length;
    });
    return Math.min(...counts);
  }

  #take<T>(form: Form<T>, checkTerms: () => Terms, unlockable?: Fifo<Stake>): Promise<T> {
    try {
      const terms = checkTerms();
      return this.newStake(unlockable).take(form, terms, this.#limits(terms), currentContext());
    } catch (error) {
      return Promise.reject(error as Error);
    }
  }

  #limits({ waitMs }: Terms) {
    return limitsFor(waitMs, this.engine.settings.commandTimeoutMs);
  }

  #readHolders(): Promise<Holder[][]> {
    const { errands } = this.engine;
    return Promise.all(
      this.protocols.map((protocol) => errands.ask<Holder[]>(protocol.name, (done) => protocol.holders(done))),
    );
  }
}
