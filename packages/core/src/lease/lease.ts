import type { Done, Grant, Protocol } from '../base/contracts.js';
import { LockLostError } from '../base/errors.js';
import type { Fault } from '../base/fault.js';
import type { Fifo, Queued } from '../base/fifo.js';
import { now, safeDeadline, timerAt, type Timer } from '../base/time.js';

export const KEY_GONE = 'its key was deleted, evicted or lost in a failover';

/** One hold's demand on its owner's lease. */
export interface Tenant {
  /** The end of its explicit lease, or 0. */
  readonly leaseUntil: number;
  /** Until when the watchdog renews for it, or 0. */
  readonly renewUntil: number;
  /** A re-entry that Redis has yet to confirm. */
  readonly pending: boolean;
  onLost(error: LockLostError): void;
}

export interface LeaseHost {
  readonly watchdogTimeoutMs: number;
  /** A deadline nearer than this needs its own timer. The watchdog looks at the others in time. */
  readonly horizonMs: number;
  renewFailed(lease: Lease, fault: Fault): void;
  lost(lease: Lease): void;
}

/**
 * One owner id's hold on a lock in Redis, shared by its re-entries, who are lost together.
 *
 * The local deadline is counted from when the last confirmed write was sent, so it always comes before the expiry
 * in Redis, and needs no answer from Redis to be noticed.
 */
export class Lease implements Queued<Lease> {
  fifo: Fifo<Lease> | undefined;
  ahead: Lease | undefined;
  behind: Lease | undefined;

  readonly owner: string;
  readonly token: number | undefined;
  readonly grantedAt: number;
  readonly turnStartedAt: number;
  readonly tenants: Tenant[];
  loss: LockLostError | undefined;
  /** It was lost only because the explicit leases ran out. */
  lapsed = false;
  ended = false;
  /** After the last release, the key stays until then. */
  keepUntil = 0;
  /** Set while a renewal is on its way, to what must follow it. */
  afterRenewal: (() => void) | undefined;
  #deadline: number;
  #confirmedUntil: number;
  #stamp = 0;
  #shortenings = 0;
  #timer: Timer | undefined;
  /** Set while a write is on its way, to the writes that wait for it. */
  #queuedWrites: (() => void)[] | undefined;

  constructor(
    private readonly host: LeaseHost,
    readonly protocol: Protocol,
    { owner, answer, sentAt, receivedAt, turnStartedAt }: Grant,
    ttlMs: number,
    first: Tenant,
  ) {
    this.owner = owner;
    this.token = protocol.kind === 'fenced' ? answer : undefined;
    this.grantedAt = sentAt;
    this.turnStartedAt = turnStartedAt ?? Math.round(receivedAt);
    this.tenants = [first];
    this.#confirmedUntil = sentAt + ttlMs;
    this.#deadline = safeDeadline(sentAt, ttlMs);
    this.#watchDeadline(receivedAt);
  }

  get confirmedUntil(): number {
    return this.#confirmedUntil;
  }

  get isValid(): boolean {
    return !this.loss && now() < this.#deadline;
  }

  /** Reads the clock, since the timer is late when the event loop was blocked. */
  check(): LockLostError | undefined {
    if (!this.loss && !this.ended && now() >= this.#deadline) this.#expire();
    return this.loss;
  }

  /** The latest end that any live hold asks for. */
  askedUntil(time: number): number {
    let latest = 0;
    for (const { leaseUntil, renewUntil } of this.tenants) {
      latest = Math.max(latest, leaseUntil, Math.min(renewUntil, time + this.host.watchdogTimeoutMs));
    }
    return latest;
  }

  /** Removes a hold. The lease returns to what the others ask for, here before it does in Redis. */
  remove(tenant: Tenant): void {
    if (this.tenants.length === 1) {
      this.tenants.pop();
      return;
    }
    const time = now();
    const askedBefore = this.askedUntil(time);
    this.tenants.splice(this.tenants.lastIndexOf(tenant), 1);
    const asked = this.askedUntil(time);
    if (this.loss || asked === askedBefore) return;
    this.#shortenings++;
    if (asked >= this.#confirmedUntil) return;
    this.#confirmedUntil = asked;
    this.#deadline = Math.min(this.#deadline, safeDeadline(time, asked - time));
    this.#watchDeadline();
  }

  /** Sets the count and lease in Redis to what they are here. Writes go one at a time, so the last one wins. */
  write(confirm: boolean, done: Done): void {
    if (this.#queuedWrites) this.#queuedWrites.push(() => this.write(confirm, done));
    else if (this.check() || this.ended) done(undefined, 0, 0);
    else {
      const queued: (() => void)[] = (this.#queuedWrites = []);
      this.#update(this.tenants.length, confirm, (fault, stamp, sentAt) => {
        this.#queuedWrites = undefined;
        done(fault, stamp, sentAt);
        for (const write of queued) write();
      });
    }
  }

  /** Renews the lease. If no hold asks for more, as with an explicit lease, it only checks that the key is there. */
  renew(): void {
    if (this.check() || this.ended) return;
    this.#watchDeadline();
    if (this.afterRenewal) return;
    this.afterRenewal = nothing;
    const confirm = this.askedUntil(now()) > this.#confirmedUntil;
    this.#update(0, confirm, (fault) => {
      const next = this.afterRenewal;
      this.afterRenewal = undefined;
      next?.();
      if (fault && confirm && !this.ended && !this.check()) this.host.renewFailed(this, fault);
    });
  }

  lose(reason: string, cause?: unknown): void {
    if (this.loss || this.ended) return;
    const loss = (this.loss = new LockLostError(this.protocol.name, reason, cause));
    // Its frames say nothing of the holder, and would keep alive the call that happened to notice.
    loss.stack = String(loss);
    this.#stopTimer();
    // Holders hear of it before anybody else is let in.
    for (const tenant of [...this.tenants]) tenant.onLost(loss);
    this.host.lost(this);
  }

  /** No renewal or loss follows. */
  end(): void {
    this.ended = true;
    this.#stopTimer();
  }

  #stopTimer(): void {
    if (this.#timer) clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  /** Sets a timer for the deadline, if the watchdog would not come by in time. */
  #watchDeadline(time = now()): void {
    this.#stopTimer();
    if (this.#deadline - time >= this.host.horizonMs) return;
    this.#timer = timerAt(this.#deadline, () => {
      if (!this.check()) this.#watchDeadline();
    }).unref();
  }

  #update(count: number, confirm: boolean, done: Done): void {
    const time = now();
    const asked = this.askedUntil(time);
    const shortenings = this.#shortenings;
    const update = {
      owner: this.owner,
      ttlMs: Math.max(Math.ceil(asked - time), 1),
      // A renewal is not ordered with the writes, so it must never shorten the lease.
      stamp: count === 0 ? 0 : this.#stamp,
      count,
      confirm,
    };
    this.protocol.update(update, (fault, stamp, sentAt) => {
      if (this.ended || this.check()) {
        // Too late to matter: loss is final.
      } else if (fault ? fault.kind === 'conflict' : stamp === 0) {
        this.lose(KEY_GONE, fault);
      } else if (!fault) {
        this.#stamp = stamp;
        // A write that shortens the lease may have run after this renewal.
        const overtaken = count === 0 && shortenings !== this.#shortenings;
        if (confirm && !overtaken) this.#confirm(time, Math.min(asked, this.askedUntil(time)));
      }
      done(fault, stamp, sentAt);
    });
  }

  #confirm(sentAt: number, until: number): void {
    if (until <= this.#confirmedUntil) return;
    this.#confirmedUntil = until;
    this.#deadline = Math.max(this.#deadline, safeDeadline(sentAt, until - sentAt));
    this.#watchDeadline();
  }

  #expire(): void {
    const granted = this.tenants.filter(({ pending }) => !pending);
    const renewUntil = granted.reduce((latest, tenant) => Math.max(latest, tenant.renewUntil), 0);
    this.lapsed = renewUntil === 0;
    if (this.lapsed) this.lose('its lease ran out');
    else if (renewUntil <= this.#confirmedUntil + 1) this.lose('it reached maxHoldMs');
    else this.lose('no renewal was confirmed before its lease ran out');
  }
}

const nothing = (): void => undefined;
