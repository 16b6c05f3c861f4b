import type { Protocol } from '../base/contracts.js';
import { LockError } from '../base/errors.js';
import type { Fifo } from '../base/fifo.js';
import { now } from '../base/time.js';
import { unlessAborted } from '../waiting/cancellation.js';
import { LAST_MOMENT_MS, type Limits } from '../waiting/waiter.js';
import type { Engine } from './engine.js';
import { SingleStake } from './single-stake.js';
import { Stake, type Entry, type Form, type Request } from './stake.js';

const MEMBER: Form<boolean> = { inherited: false, granted: () => true, busy: () => false };

/** A wait shorter than this share of the lease is not worth a write to restart the members' leases. */
const NEGLIGIBLE_SHARE = 0.02;

/** A member's place in the caller's context, which is fixed before any attempt has succeeded. */
class Slot implements Entry {
  readonly members = undefined;
  readonly mayComeLoose = false;
  grantId = 0;
  heirs = undefined;
  stake: SingleStake | undefined;

  constructor(
    readonly name: string,
    private readonly group: Stake,
  ) {}

  get spent(): boolean {
    return this.group.spent;
  }

  get lingering(): boolean {
    return this.group.lingering;
  }
}

/**
 * A stake in several locks, all or nothing. It only ever waits for a lock that sorts after all those that it holds,
 * so two of them cannot deadlock.
 */
export class MultiStake extends Stake {
  readonly kind = 'lock';
  readonly token = undefined;
  readonly members: readonly Slot[];
  #held: SingleStake[] = [];

  constructor(
    engine: Engine,
    name: string,
    private readonly sorted: readonly Protocol[],
    unlockable: Fifo<Stake> | undefined,
  ) {
    super(engine, name, unlockable);
    this.members = sorted.map((protocol) => new Slot(protocol.name, this));
  }

  override forget(): void {
    // Nobody can unlock it after this, and the members that were not lost must not be renewed for ever.
    if (this.lost) this.#rollBack(0);
    super.forget();
  }

  protected begin(request: Request): void {
    void this.#acquire(request);
  }

  protected async lengthen(leaseMs: number): Promise<void> {
    await Promise.all(this.#held.map((member) => member.extend(leaseMs)));
  }

  protected checkClock(): void {
    for (const member of this.#held) if (member.loss) return;
  }

  protected giveBack(done: (error?: LockError) => void): void {
    void Promise.allSettled(this.#held.map((member) => member.release())).then((results) => {
      const errors = results.flatMap((result) => (result.status === 'rejected' ? [result.reason as LockError] : []));
      done(errors.find(({ code }) => code === 'LOCK_LOST') ?? errors[0]);
    });
  }

  async #acquire(request: Request): Promise<void> {
    try {
      do {
        this.#rollBack(0);
        if (!(await this.#gather(request))) {
          this.#rollBack(0);
          this.refuseBusy(request);
          return;
        }
        // An early member can lose its lease while a later one is waited for.
      } while (this.#held.some((member) => member.loss) && now() < request.limits.giveUpAt);
      request.terms.signal?.throwIfAborted();
      const loss = this.#held.find((member) => member.loss)?.loss;
      if (loss) throw loss;
    } catch (error) {
      this.#rollBack(0);
      this.refuse(request, error);
      return;
    }
    for (const [i, member] of this.#held.entries()) {
      this.members[i]!.stake = member;
      member.announce(request);
    }
    this.scope = undefined;
    this.grant(request);
  }

  async #gather(request: Request): Promise<boolean> {
    const { limits, terms } = request;
    const startedAt = now();
    let lastGrantAt = -Infinity;
    while (this.#held.length < this.sorted.length) {
      const busy = await this.#advance(request).catch((error: unknown) => {
        const outOfTime = error instanceof LockError && error.code === 'LOCK_UNAVAILABLE' && now() >= limits.giveUpAt;
        if (outOfTime && now() - lastGrantAt < LAST_MOMENT_MS) return true;
        throw error;
      });
      if (busy) return false;
      lastGrantAt = now();
    }

    // The lease counts from the moment that the last member is held.
    const time = now();
    const waited = time - startedAt > NEGLIGIBLE_SHARE * Math.min(terms.leaseMs || Infinity, terms.maxHoldMs);
    if (!waited) return true;
    const timeoutMs = Math.max(limits.giveUpAt - time, LAST_MOMENT_MS);
    for (const member of this.#held) member.applyTerms(terms, time);
    await unlessAborted(terms.signal, Promise.all(this.#held.map((member) => member.confirmLease(timeoutMs))));
    return true;
  }

  /** Tries all the rest at once, then waits for the first that was taken. Returns whether that one stayed busy. */
  async #advance(request: Request): Promise<boolean> {
    await this.#tryRestAtOnce(request);
    const next = this.sorted[this.#held.length];
    if (!next) return false;
    const [member, answer] = this.#ask(next, request, request.limits);
    if (!(await answer)) return true;
    this.#held.push(member);
    return false;
  }

  /** One round trip when they are free. Otherwise keeps those before the first that is not. */
  async #tryRestAtOnce(request: Request): Promise<void> {
    const limits = { ...request.limits, waitUntil: request.limits.startedAt };
    const answers: Promise<boolean>[] = [];
    for (const protocol of this.sorted.slice(this.#held.length)) {
      const [member, answer] = this.#ask(protocol, request, limits);
      this.#held.push(member);
      answers.push(answer);
      if (member.state === 'refused') break;
    }
    const results = await Promise.allSettled(answers);
    const missing = this.#held.findIndex(({ state }) => state === 'refused');
    if (missing >= 0) this.#rollBack(missing);
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  }

  #ask(protocol: Protocol, { terms, context }: Request, limits: Limits): [SingleStake, Promise<boolean>] {
    const member = new SingleStake(this.engine, protocol, undefined, this);
    member.scope = this.scope;
    return [member, member.take(MEMBER, terms, limits, context)];
  }

  #rollBack(keep: number): void {
    for (const member of this.#held.splice(keep))
      if (member.state !== 'refused') member.release().catch(() => undefined);
  }
}
