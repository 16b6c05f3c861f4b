import type { Degraded } from '../base/events.js';
import type { Fault } from '../base/fault.js';
import type { Settings } from '../base/options.js';
import { now } from '../base/time.js';

/** How long Sentinel may take, after promoting one replica, to tell the others and the clients. */
const PROMOTION_MS = 2_000;

/** How many replicas of one primary must confirm a write. */
export class Replicas {
  /** The most replicas seen, until a lower count has lasted. */
  #seen = 0;
  /** Whether the count needs no reading: it is pinned, or confirmation was given up. */
  fixed: boolean;
  #refused = false;
  #lastCount = 0;
  #lastReadAt = -Infinity;
  #steadySince = 0;
  #replicationId: string | undefined;
  #vanishedAt = -Infinity;

  constructor(
    private readonly settings: Settings,
    private readonly degraded: Degraded,
  ) {
    this.fixed = settings.replicas !== undefined;
  }

  /** With the primary, these make a majority. */
  get needed(): number {
    return this.settings.replicas ?? (this.#refused ? 0 : Math.ceil(this.#seen / 2));
  }

  /** Whether the others could confirm a write without one that has just been promoted. Each write then rereads. */
  get hasSpare(): boolean {
    return !this.fixed && this.#seen > this.needed;
  }

  /** Whether a replica left so recently that it may be the new primary, and this server's writes about to go. */
  get mayBeFailingOver(): boolean {
    return now() - this.#vanishedAt < Math.min(PROMOTION_MS, this.settings.watchdogTimeoutMs / 3);
  }

  /** How long one WAIT may block: short enough to leave room for more tries within a call, and within a lease. */
  get waitTimeoutMs(): number {
    return Math.ceil(Math.min(this.settings.commandTimeoutMs / 3, this.settings.watchdogTimeoutMs / 20));
  }

  get nextReadInMs(): number {
    return this.settings.watchdogTimeoutMs / (this.#lastCount < this.#seen ? 30 : 3);
  }

  /**
   * Takes the text of INFO replication.
   * Replicas vanish exactly at failover, so a lower count is believed only after a third of the watchdog's lease.
   * That is still soon enough for a holder to renew when the only replica has restarted.
   */
  observe(info: string): void {
    const time = now();
    const count = info.match(/^slave\d+:.*state=online/gm)?.length ?? 0;
    const replicationId = /^master_replid:(\w+)/m.exec(info)?.[1];
    if (count < this.#lastCount && replicationId === this.#replicationId) this.#vanishedAt = time;
    this.#replicationId = replicationId;

    const patienceMs = this.settings.watchdogTimeoutMs / 3;
    if (count !== this.#lastCount || time - this.#lastReadAt > patienceMs) this.#steadySince = time;
    this.#lastCount = count;
    this.#lastReadAt = time;
    if (count > this.#seen || time - this.#steadySince >= patienceMs) this.#seen = count;
  }

  succeed(former: Replicas): void {
    if (former.#seen <= this.#seen) return;
    this.#seen = former.#seen;
    this.#steadySince = now();
  }

  /** The server refuses INFO or WAIT. Returns whether to carry on unconfirmed, which a pinned number forbids. */
  giveUp(error: Fault): boolean {
    if (this.settings.replicas !== undefined) return false;
    if (!this.#refused) this.degraded({ feature: 'replica-confirmation', error });
    this.#refused = this.fixed = true;
    return true;
  }
}
