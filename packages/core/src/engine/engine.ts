import pDefer from 'p-defer';
import { Alarms } from '../base/alarms.js';
import type { Done, Gate, Grant, Protocol } from '../base/contracts.js';
import { Errands, type Report } from '../base/errands.js';
import { LockClosedError } from '../base/errors.js';
import type { Fault } from '../base/fault.js';
import type { Settings } from '../base/options.js';
import { Table } from '../base/table.js';
import { now, timerAt } from '../base/time.js';
import { Lease, type LeaseHost, type Tenant } from '../lease/lease.js';
import { Watchdog } from '../lease/watchdog.js';
import { Lines } from '../waiting/lines.js';
import { POLICIES } from '../waiting/policy.js';
import type { Announcer } from './announcer.js';

/** One client's state, for every kind of lock: who waits, who holds, and what is still owed to Redis. */
export class Engine implements LeaseHost {
  readonly watchdogTimeoutMs: number;
  readonly horizonMs: number;
  readonly errands: Errands;
  readonly lines: Lines;
  /** The waiters' deadlines. */
  readonly alarms = new Alarms();
  state: 'open' | 'draining' | 'closed' = 'open';
  readonly #watchdog: Watchdog;
  /** The local holder of each exclusive lock. */
  readonly #holders = new Table<Lease>();

  constructor(
    readonly settings: Settings,
    readonly announcer: Announcer,
  ) {
    this.watchdogTimeoutMs = settings.watchdogTimeoutMs;
    this.#watchdog = new Watchdog(settings.watchdogTimeoutMs);
    this.horizonMs = this.#watchdog.roundMs * 1.5;
    this.errands = new Errands(settings.commandTimeoutMs);
    this.lines = new Lines(this.errands, this.#heldSince, this.#undo);
  }

  readonly #heldSince = (name: string): number | undefined => {
    const holder = this.#holders.get(name);
    return holder?.isValid ? holder.grantedAt : undefined;
  };

  readonly #undo = (gate: Gate, owner: string, ttlMs: number): void => {
    if (this.state === 'closed') return;
    this.errands.run<number>((done) => gate.release(owner, 0, 'undo', done), undefined, now() + ttlMs);
  };

  openLease(protocol: Protocol, grant: Grant, ttlMs: number, first: Tenant): Lease {
    const lease = new Lease(this, protocol, grant, ttlMs, first);
    if (POLICIES[protocol.kind].exclusive) {
      const previous = this.#holders.get(protocol.name);
      this.#holders.set(protocol.name, lease);
      if (previous && !previous.check()) previous.lose('its key went, and another caller has the lock');
    }
    this.#watchdog.add(lease);
    return lease;
  }

  /** The last hold has ended. Reports 0 if Redis no longer had the lock under this owner. */
  closeLease(lease: Lease, report: Report<number> | undefined): void {
    lease.end();
    this.#forget(lease);
    this.release(lease, report);
  }

  /** Gives the lock back: to the next local waiter, or else to everybody. */
  release(lease: Lease, report: Report<number> | undefined): void {
    if (this.state === 'closed') return;
    const { protocol, owner, keepUntil } = lease;
    const keepMs = () => (keepUntil === 0 ? 0 : Math.max(Math.ceil(keepUntil - now()), 0));
    const line = POLICIES[protocol.kind].handsOver && !lease.loss ? this.lines.find(protocol) : undefined;
    const handOver = line?.wantsHandOver(lease) && keepMs() === 0;
    const heard = handOver ? undefined : line?.standBack();

    const send = (done: Done, isRetry: boolean) => {
      const tellLine: Done = (fault, answer, sentAt) => {
        if (heard) heard(fault ? 0 : answer - 1);
        else line?.onHandOverReleased();
        done(fault, answer, sentAt);
      };
      protocol.release(owner, keepMs(), handOver && !isRetry ? 'hand-over' : 'announce', line ? tellLine : done);
    };
    this.errands.run(
      send,
      report,
      Math.max(lease.confirmedUntil, keepUntil, lease.loss ? now() + this.errands.timeoutMs : 0),
    );
    if (handOver) line?.handOver(lease.turnStartedAt);
    // A renewal on the other connection could land after this release, and stretch the time that the key is kept.
    if (keepUntil > 0 && lease.afterRenewal) lease.afterRenewal = () => this.errands.run(send, undefined);
  }

  /** Tells this client's own holder, if it is the one, before its lock is taken away. */
  revoke(name: string, owners: ReadonlySet<string> | undefined, reason: string): void {
    const holder = this.#holders.get(name);
    const candidates = holder && owners?.size === 1 && owners.has(holder.owner) ? [holder] : this.#watchdog.leases;
    for (const lease of candidates) {
      if (lease.protocol.name === name && (owners?.has(lease.owner) ?? true)) lease.lose(reason);
    }
  }

  lost(lease: Lease): void {
    this.#forget(lease);
    this.lines.find(lease.protocol)?.wake();
    if (this.errands.pending === 0) this.errands.onIdle?.();
  }

  renewFailed(lease: Lease, fault: Fault): void {
    const { name, kind } = lease.protocol;
    this.#watchdog.retry(lease);
    if (this.announcer.wants('renewFailed')) {
      this.announcer.emit('renewFailed', { name, kind, owner: lease.owner, error: fault.toLockError(name) });
    }
  }

  /** Rejects the waiters, lets the holds end for up to `drainMs`, and then gives up on those that are left. */
  async drain(drainMs: number): Promise<void> {
    this.state = 'draining';
    for (const waiter of this.lines.waiters) {
      if (waiter.within === undefined) waiter.fail(new LockClosedError(waiter.gate.name));
    }

    const drained = pDefer<undefined>();
    const timer = timerAt(now() + drainMs, drained.resolve);
    this.errands.onIdle = () => {
      if (this.#watchdog.idle) drained.resolve();
    };
    if (this.errands.pending === 0) this.errands.onIdle();
    await drained.promise;
    clearTimeout(timer);

    this.state = 'closed';
    for (const waiter of this.lines.waiters) waiter.fail(new LockClosedError(waiter.gate.name));
    // Their code may still be running, so the keys are left to expire.
    for (const lease of this.#watchdog.leases) lease.lose('its client was closed');
    this.#watchdog.stop();
  }

  #forget(lease: Lease): void {
    this.#watchdog.remove(lease);
    if (this.#holders.get(lease.protocol.name) === lease) this.#holders.delete(lease.protocol.name);
  }
}
