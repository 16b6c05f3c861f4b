import type { AsyncResource } from 'node:async_hooks';
import pDefer, { type DeferredPromise } from 'p-defer';
import type { LockKind } from '../base/contracts.js';
import type { LockError, LockLostError } from '../base/errors.js';
import type { Fifo, Queued } from '../base/fifo.js';
import type { Terms } from '../base/options.js';
import { now } from '../base/time.js';
import { claimFinished, claimStarted, linger, stopLingering, type Lingering } from '../ownership/activity.js';
import type { Claim, Context } from '../ownership/chain.js';
import { closeGrant, openGrant, runIn } from '../ownership/context.js';
import type { Trail } from '../ownership/trail.js';
import type { Limits } from '../waiting/waiter.js';
import type { Engine } from './engine.js';

/** How one of a lock's methods answers. */
export interface Form<T> {
  /** Whether the code that awaits the answer owns the hold. */
  readonly inherited: boolean;
  granted(stake: Stake): T;
  /** May throw. */
  busy(stake: Stake, waitMs: number): T;
}

/** A call that has yet to be answered. */
export interface Request<T = unknown> {
  readonly form: Form<T>;
  readonly terms: Terms;
  readonly limits: Limits;
  readonly context: Context | undefined;
  readonly answer: DeferredPromise<T>;
}

/** What a context lists: a stake, or a multi-lock's place for one. */
export interface Entry extends Claim {
  readonly stake: Stake | undefined;
}

let lastSequence = 0;

/** One call's stake in a lock, from the request to the release. A `Hold` is its public face. */
export abstract class Stake implements Entry, Lingering, Queued<Stake> {
  fifo: Fifo<Stake> | undefined;
  ahead: Stake | undefined;
  behind: Stake | undefined;
  grantId = 0;
  heirs: Trail | undefined;
  spent = false;

  state: 'asking' | 'refused' | 'held' | 'lost' | 'released' = 'asking';
  /** Orders grants and refusals in time. */
  sequence = 0;
  /** The caller's async scope, for events. */
  scope: AsyncResource | undefined;
  #loss: LockLostError | undefined;
  #controller: AbortController | undefined;

  constructor(
    readonly engine: Engine,
    readonly name: string,
    /** For `tryLock` and `lock`: the lock object's list of the holds that `unlock()` releases. */
    readonly unlockable: Fifo<Stake> | undefined,
  ) {}

  abstract get kind(): LockKind;
  abstract get members(): readonly Entry[] | undefined;
  abstract get token(): number | undefined;
  /** Makes it last at least `leaseMs` from now. */
  protected abstract lengthen(leaseMs: number): Promise<void>;
  /** Ends in `grant`, `refuseBusy` or `refuse`. */
  protected abstract begin(request: Request): void;
  /** Calls `onLost` if the clock says so. */
  protected abstract checkClock(): void;
  protected abstract giveBack(done: (error?: LockError) => void): void;

  get stake(): this {
    return this;
  }

  get mayComeLoose(): boolean {
    return this.unlockable !== undefined;
  }

  get lingering(): boolean {
    return this.state === 'lost' || this.state === 'refused';
  }

  get lost(): boolean {
    return this.state === 'lost';
  }

  get loss(): LockLostError | undefined {
    if (this.state === 'held') this.checkClock();
    return this.#loss;
  }

  get signal(): AbortSignal {
    const { loss } = this;
    this.#controller ??= new AbortController();
    if (loss) this.#controller.abort(loss);
    return this.#controller.signal;
  }

  take<T>(form: Form<T>, terms: Terms, limits: Limits, context: Context | undefined): Promise<T> {
    claimStarted();
    this.scope ??= this.engine.announcer.captureScope();
    const answer = form.inherited ? openGrant<T>(this) : pDefer<T>();
    this.begin({ form, terms, limits, context, answer });
    return answer.promise;
  }

  grant({ form, answer }: Request): void {
    this.state = 'held';
    this.sequence = ++lastSequence;
    this.unlockable?.push(this);
    answer.resolve(form.granted(this));
  }

  refuseBusy(request: Request): void {
    const { form, terms, limits, answer } = request;
    this.onTimeout(now() - limits.startedAt);
    try {
      answer.resolve(form.busy(this, terms.waitMs));
      this.#refused();
    } catch (error) {
      this.refuse(request, error);
    }
  }

  refuse({ answer }: Request, error: unknown): void {
    answer.reject(error);
    this.#refused();
  }

  async extend(leaseMs: number): Promise<void> {
    if (!this.loss) await this.lengthen(leaseMs);
    if (this.#loss) throw this.#loss;
  }

  /** The hold ends here and now. Redis hears of it next. */
  release(): Promise<void> {
    const { loss } = this;
    const { promise, resolve, reject } = pDefer<undefined>();
    if (this.state === 'released') resolve();
    else {
      if (!loss) claimFinished();
      this.state = 'released';
      this.forget();
      this.giveBack((error) => {
        if (loss ?? error) reject(loss ?? error);
        else resolve();
      });
    }
    return promise;
  }

  /** The lease was lost, or the release found that it had been. */
  onLost(error: LockLostError): void {
    if (this.#loss) return;
    this.#loss = error;
    if (this.state === 'held') {
      this.state = 'lost';
      claimFinished();
      linger(this);
    }
    const controller = this.#controller;
    if (controller) runIn(undefined, () => controller.abort(error));
  }

  forget(): void {
    if (this.#loss ?? this.state === 'refused') stopLingering(this);
    this.spent = true;
    this.fifo?.remove(this);
    closeGrant(this);
  }

  protected onTimeout(waitedMs: number): void {
    const { announcer } = this.engine;
    if (announcer.wants('timeout'))
      announcer.emit('timeout', { name: this.name, kind: this.kind, waitedMs }, this.scope);
  }

  #refused(): void {
    this.state = 'refused';
    this.scope = undefined;
    this.sequence = ++lastSequence;
    claimFinished();
    // The caller must not go on to unlock a loose hold that it has just failed to get.
    if (this.unlockable?.first) linger(this);
    else this.forget();
  }
}
