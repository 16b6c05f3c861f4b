import type { LockKind, Protocol } from '../base/contracts.js';
import type { Report } from '../base/errands.js';
import { LockLostError, type LockError } from '../base/errors.js';
import type { HoldEvent } from '../base/events.js';
import type { Fifo } from '../base/fifo.js';
import type { Terms } from '../base/options.js';
import { now } from '../base/time.js';
import type { Lease, Tenant } from '../lease/lease.js';
import { Acquisition } from './acquisition.js';
import type { Engine } from './engine.js';
import { Stake, type Request } from './stake.js';
import { Turn } from './turn.js';

/** A stake in one lock. */
export class SingleStake extends Stake implements Tenant {
  lease: Lease | undefined;
  leaseUntil = 0;
  renewUntil = 0;
  /** When `acquired` was due, or 0 if it never was, or the hold's last event has been emitted. */
  #announcedAt = 0;
  reentrant = false;
  #turn: Turn | undefined;

  constructor(
    engine: Engine,
    readonly protocol: Protocol,
    unlockable: Fifo<Stake> | undefined,
    /** The multi-lock stake that this is a member of. */
    private readonly group?: Stake,
  ) {
    super(engine, protocol.name, unlockable);
  }

  get kind(): LockKind {
    return this.protocol.kind;
  }

  get members(): undefined {
    return undefined;
  }

  get token(): number | undefined {
    return this.lease?.token;
  }

  get pending(): boolean {
    return this.state === 'asking';
  }

  get turn(): Turn {
    return (this.#turn ??= new Turn());
  }

  /** A `tryLock` or `lock` lease that was left to end, after which the same code may acquire afresh. */
  get simplyRanOut(): boolean {
    return this.lease!.lapsed && (this.group ?? this).unlockable !== undefined;
  }

  applyTerms({ leaseMs, maxHoldMs }: Terms, from: number): void {
    if (leaseMs > 0) this.leaseUntil = from + Math.min(leaseMs, maxHoldMs);
    else this.renewUntil = from + maxHoldMs;
  }

  joinLease(lease: Lease, turn: Turn): void {
    this.lease = lease;
    this.#turn = turn;
    lease.tenants.push(this);
  }

  /** Reports 0 if Redis no longer had the lock under this owner. */
  leaveLease(report: Report<number> | undefined): void {
    const { engine } = this;
    const lease = this.lease!;
    const lostBefore = lease.loss;
    lease.remove(this);
    if (lease.tenants.length === 0) engine.closeLease(lease, report);
    else if (lease.check()) {
      // Either way the key would outlast every lease that is left.
      const aloneKeptTheLock = !lostBefore;
      const reenteredTooLate = this.pending && lease.lapsed;
      if (aloneKeptTheLock || reenteredTooLate) engine.release(lease, undefined);
      report?.(undefined, 1, false);
    } else {
      const reportLoss: Report<number> | undefined =
        report && ((fault) => report(fault, lease.loss && !lease.lapsed ? 0 : 1, false));
      engine.errands.run<number>((done) => lease.write(false, done), reportLoss);
    }
    this.#turn?.end();
  }

  override grant(request: Request): void {
    if (!this.group) this.announce(request);
    super.grant(request);
  }

  /** From here on the hold counts: it has events, and its `minHoldMs` applies. */
  announce({ limits, terms }: Request): void {
    const { announcer } = this.engine;
    const lease = this.lease!;
    this.#announcedAt = now() || Number.MIN_VALUE;
    if (terms.minHoldMs > 0) lease.keepUntil = Math.max(lease.keepUntil, this.#announcedAt + terms.minHoldMs);
    if (announcer.wants('acquired')) {
      announcer.emit('acquired', { ...this.#event, waitedMs: this.#announcedAt - limits.startedAt }, this.scope);
    }
  }

  override onLost(error: LockLostError): void {
    // A re-entry that is still being written learns of it when that write returns.
    if (this.pending) return;
    const counted = this.#announcedAt !== 0;
    this.#announceEnd(error);
    super.onLost(error);
    if (counted) this.group?.onLost(error);
    this.#turn?.dismissWaiters();
  }

  /** Has Redis and its replicas confirm what the holds now ask for. */
  confirmLease(timeoutMs?: number): Promise<void> {
    const lease = this.lease!;
    return new Promise((resolve, reject) => {
      const report: Report<number> = (fault) => {
        if (fault && !lease.loss) reject(fault.toLockError(this.name));
        else resolve();
      };
      this.engine.errands.run<number>((done) => lease.write(true, done), report, 0, timeoutMs);
    });
  }

  protected lengthen(leaseMs: number): Promise<void> {
    this.leaseUntil = Math.max(this.leaseUntil, now() + leaseMs);
    return this.confirmLease();
  }

  protected begin(request: Request): void {
    new Acquisition(this, request).start(this.engine.alarms);
  }

  protected checkClock(): void {
    this.lease!.check();
  }

  protected override onTimeout(waitedMs: number): void {
    if (!this.group) super.onTimeout(waitedMs);
  }

  protected giveBack(done: (error?: LockError) => void): void {
    if (this.lease!.loss) {
      // The key may have outlived the local deadline, so it is still worth freeing, but not worth waiting for.
      this.leaveLease(undefined);
      done();
      return;
    }
    this.leaveLease((fault, held, mayHaveRunBefore) => {
      if (fault ? fault.kind !== 'conflict' : held > 0 || mayHaveRunBefore) {
        this.#announceEnd(undefined);
        done(fault?.toLockError(this.name));
      } else {
        const loss = this.lease!.loss ?? new LockLostError(this.name, 'its key was gone at release', fault);
        this.onLost(loss);
        done(loss);
      }
    });
  }

  get #event(): HoldEvent {
    return { name: this.name, kind: this.kind, owner: this.lease!.owner, reentrant: this.reentrant };
  }

  #announceEnd(error: LockLostError | undefined): void {
    const { announcer } = this.engine;
    const since = this.#announcedAt;
    const { scope } = this;
    this.#announcedAt = 0;
    // The scope has the caller's context, which would chain each lost hold to the one before.
    this.scope = undefined;
    if (since === 0 || !announcer.wants(error ? 'lost' : 'released')) return;
    const event = { ...this.#event, heldMs: now() - since };
    if (error) announcer.emit('lost', { ...event, error }, scope);
    else announcer.emit('released', event, scope);
  }
}
