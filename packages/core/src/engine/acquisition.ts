import type { Grant } from '../base/contracts.js';
import { LockClosedError } from '../base/errors.js';
import type { Fault } from '../base/fault.js';
import { backoffMs, now } from '../base/time.js';
import { KEY_GONE, type Lease } from '../lease/lease.js';
import { LAST_MOMENT_MS, Waiter, type Place } from '../waiting/waiter.js';
import { enclosingHold } from './nesting.js';
import type { SingleStake } from './single-stake.js';
import type { Request } from './stake.js';
import type { Nested, Turn } from './turn.js';

/** A stake's way to its grant: through the line for the lock, or by re-entering the hold that it is nested in. */
export class Acquisition extends Waiter implements Nested {
  #outerLease: Lease | undefined;

  constructor(
    private readonly stake: SingleStake,
    private readonly request: Request,
  ) {
    const { leaseMs, maxHoldMs, signal } = request.terms;
    super(stake.protocol, Math.min(leaseMs || stake.engine.watchdogTimeoutMs, maxHoldMs), request.limits, signal);
  }

  enter(): void {
    const { stake } = this;
    const { engine } = stake;
    let outer: SingleStake | undefined;
    this.place = undefined;
    if (this.settled) return;
    try {
      outer = enclosingHold(this.request.context, stake);
      if (!outer && engine.state !== 'open') throw new LockClosedError(stake.name);
    } catch (error) {
      this.fail(error);
      return;
    }
    this.#outerLease = outer?.lease;
    if (outer && stake.kind !== 'read') outer.turn.request(this);
    else {
      // Nested readers overlap, each as an owner of its own.
      this.within = outer?.lease?.owner;
      engine.lines.join(this);
    }
  }

  accept(grant: Grant): void {
    const { stake, request } = this;
    stake.applyTerms(request.terms, grant.sentAt);
    stake.lease = stake.engine.openLease(stake.protocol, grant, this.ttlMs, stake);
    // Telling a previous holder of its loss runs user code, which may have cancelled this call.
    if (this.settle()) stake.grant(request);
    else stake.leaveLease(undefined);
  }

  reenter(turn: Turn): void {
    const { stake, request } = this;
    const lease = this.#outerLease!;
    const time = now();
    const askedBefore = lease.askedUntil(time);
    stake.applyTerms(request.terms, time);
    stake.joinLease(lease, turn);
    // Replicas need hear of it only if this hold relies on more than the others already have, or are renewed for.
    const confirm = lease.askedUntil(time) > askedBefore || stake.leaseUntil > lease.confirmedUntil;

    const waited = this.place !== undefined;
    let joined = false;
    let failures = 0;
    const place: Place & { fault: Fault | undefined } = {
      fault: undefined,
      // A turn that came at the last moment was busy, not unavailable.
      overdue: () => waited && !place.fault && now() - time < LAST_MOMENT_MS,
      leave: () => {
        if (!joined) stake.leaveLease(undefined);
      },
    };
    const write = () => {
      if (this.settled) return;
      lease.write(confirm, (fault) => {
        place.fault = fault;
        if (this.settled) return;
        if (lease.check()) {
          // The outer hold decides what that means: LOCK_LOST, or a fresh start if its lease simply ran out.
          stake.leaveLease(undefined);
          this.enter();
        } else if (fault?.transient) setTimeout(write, backoffMs(++failures)).unref();
        else if (fault) this.fail(fault.toLockError(stake.name));
        else {
          stake.reentrant = true;
          joined = true;
          this.settle();
          stake.grant(request);
        }
      });
    };
    this.place = place;
    write();
  }

  override onOuterGone(): void {
    // It may simply have been released, and then this call goes on as an outermost one.
    this.#outerLease?.lose(KEY_GONE);
    this.enter();
  }

  protected onBusy(): void {
    this.stake.refuseBusy(this.request);
  }

  protected onError(error: unknown): void {
    this.stake.refuse(this.request, error);
  }
}
