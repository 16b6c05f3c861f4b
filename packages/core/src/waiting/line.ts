import type { Gate, Watch } from '../base/contracts.js';
import type { Errands } from '../base/errands.js';
import { Fault } from '../base/fault.js';
import { newOwnerId } from '../base/owner-id.js';
import { backoffMs, now, safeDeadline, soon, timerAt, type Timer } from '../base/time.js';
import type { Policy } from './policy.js';
import type { Spin } from './spin.js';
import { WaitQueue } from './wait-queue.js';
import type { Place, Waiter } from './waiter.js';

export interface LineHost {
  readonly errands: Errands;
  readonly spin: Spin;
  /** When the local holder of an exclusive lock got it. */
  heldSince(name: string): number | undefined;
  /** Removes whatever Redis has under an id that will not be used again. */
  undo(gate: Gate, owner: string, ttlMs: number): void;
  emptied(line: Line): void;
}

/** The lease that a local holder is giving up. */
export interface Predecessor {
  readonly grantedAt: number;
  readonly turnStartedAt: number;
  readonly confirmedUntil: number;
}

/** After this long of hand-overs the lock is released for all, as waiters elsewhere cannot be counted reliably. */
const TURN_MS = 5;
/** Changing turns costs a round trip, so with Redis far away a turn lasts this many instead. */
const TURN_ROUND_TRIPS = 12;
/** A round trip includes event-loop lag and WAIT, and others must not pay for those twelve times. */
const MAX_TURN_MS = 20;
/** Behind a local holder for this long, ask Redis anyway: the holder may have lost the lock without knowing. */
const PATIENCE_MS = 100;
/** How often to ask while there is no subscription. */
const POLL_MS = 250;
/** The most that a lost message can cost. */
const MAX_SLEEP_MS = 10_000;

/**
 * The only wait loop: a local semaphore in front of one lock in Redis. Waiters block in order, and one leaves the
 * queue to ask Redis only for a permit. Permits come from messages, the holder's TTL and local releases.
 */
export class Line implements Place {
  fault: Fault | undefined;
  readonly #queue = new WaitQueue();
  #permits = Infinity;
  #wakeUps = 0;
  /** Until this many wake-ups, it is other processes' turn. */
  #standBackUntil = 0;
  #standBackMs = 1;
  #turnMs = TURN_MS;
  /** When the lock was last known to be taken. */
  #busyAt: number | undefined;
  #handOverFailed = false;
  #failures = 0;
  #watch: Watch | undefined;
  #timer: Timer | undefined;
  #timerDueAt = Infinity;

  constructor(
    private readonly host: LineHost,
    readonly gate: Gate,
    private readonly policy: Policy,
    /** Its key among the shared lines, or none if it serves one waiter. */
    readonly key: string | undefined,
  ) {}

  get waiters(): Waiter[] {
    return this.#queue.toArray();
  }

  join(waiter: Waiter): void {
    waiter.place = this;
    // Where several may hold, the waiters ahead say nothing about a caller that will not wait.
    if (waiter.overdue && !this.policy.exclusive) this.#ask(waiter);
    else if (waiter.overdue && this.#isBusy()) waiter.timeOut();
    else if (!this.#queue.next && this.#mayAsk(waiter)) this.#ask(waiter);
    else this.#queue.add(waiter);
  }

  overdue(waiter: Waiter): boolean {
    this.#queue.noteOverdue(waiter);
    return this.#isBusy();
  }

  leave(waiter: Waiter): void {
    const abandoned = this.#queue.isAsking(waiter);
    this.#queue.remove(waiter);
    if (abandoned || waiter.dirty) this.host.undo(waiter.gate, waiter.owner, waiter.ttlMs);
    // The client must stay open for the answer, which may need undoing again.
    if (abandoned) this.host.errands.begin();
    else waiter.dirty = false;
    if (this.#queue.askingCount === 0 && !this.#queue.next) {
      clearTimeout(this.#timer);
      this.#watch?.stop();
      this.host.emptied(this);
    } else if (abandoned) soon(() => this.#admit(1));
  }

  /** A local holder is about to release. Returns whether it should hand over, rather than announce. */
  wantsHandOver({ grantedAt, turnStartedAt, confirmedUntil }: Predecessor): boolean {
    const { next } = this.#queue;
    if (!next) return false;
    if (!this.fault) this.#busyAt = Math.max(this.#busyAt ?? 0, grantedAt);
    const time = now();
    // Waiters elsewhere sleep until the lease that they saw ends, so a shorter one must not start unannounced.
    if (time + next.ttlMs < confirmedUntil) return false;
    // A waiter that is asking goes first, unless there are several permits: then some waiter nearly always is.
    if (this.#queue.askingCount > 0 && next.gate.capacity === 1) return false;
    return time - turnStartedAt < this.#turnMs;
  }

  /** Sends the next waiter's attempt right behind the release, so that one script call does both. */
  handOver(turnStartedAt: number): void {
    this.#ask(this.#queue.next!, turnStartedAt);
    this.host.spin.start();
  }

  /** With replicas, the attempt can overtake the release, and so find the lock taken. */
  onHandOverReleased(): void {
    if (this.#handOverFailed) this.#announce();
    this.#handOverFailed = false;
  }

  /**
   * A local holder is announcing its release. Competing at once, this process would always win. So it lets each
   * other listener go first, which also makes processes take turns in order. Returns the callback for the answer.
   */
  standBack(): (listeners: number) => void {
    const [wakeUps, sentAt] = [this.#wakeUps, now()];
    this.#permits = 0;
    this.#standBackUntil = Infinity;
    this.#sleepAtMost(POLL_MS);
    return (listeners) => {
      this.#standBackUntil = wakeUps + Math.max(listeners - 1, 1);
      this.#standBackMs = Math.min(now() - sentAt, POLL_MS);
      if (!this.#queue.next) return;
      if (listeners > (this.#watch ? 1 : 0)) this.#sleepAtMost(this.#standBackMs);
      else this.#idleOneRoundTrip();
    };
  }

  /** The lock may be free. */
  wake(): void {
    if (++this.#wakeUps <= this.#standBackUntil) this.#sleepAtMost(this.#standBackMs);
    else this.#admit(this.policy.wakes);
  }

  get #heldSince(): number | undefined {
    return this.policy.exclusive && this.key !== undefined ? this.host.heldSince(this.gate.name) : undefined;
  }

  /** An outage is never "busy": that takes a local holder, or Redis's word and a recent sign of life. */
  #isBusy(): boolean {
    if (this.#heldSince !== undefined) return true;
    if (this.#busyAt === undefined) return false;
    return now() - Math.max(this.#busyAt, this.#watch?.heardAt ?? 0) < this.host.errands.timeoutMs;
  }

  #mayAsk(waiter: Waiter): boolean {
    if (this.#permits <= 0 || this.#queue.askingCount >= waiter.gate.capacity) return false;
    const heldSince = this.#heldSince;
    if (heldSince === undefined || now() - heldSince >= PATIENCE_MS) return true;
    this.#sleepAtMost(PATIENCE_MS);
    return false;
  }

  #admit(permits: number): void {
    this.#permits = Math.max(this.#permits, permits);
    for (let next = this.#queue.next; next && this.#mayAsk(next); next = this.#queue.next) this.#ask(next);
  }

  #ask(waiter: Waiter, turnStartedAt?: number): void {
    const { gate, ttlMs, within } = waiter;
    const waits = !waiter.overdue;
    const wakeUps = this.#wakeUps;
    if (turnStartedAt === undefined && this.#permits > 0) this.#permits--;
    if (!waiter.dirty && !(this.policy.queuesInRedis && waiter.owner)) waiter.owner = newOwnerId();
    this.#queue.markAsking(waiter);

    const { owner } = waiter;
    gate.attempt({ owner, ttlMs, waits, within }, (fault, answer, sentAt) => {
      if (turnStartedAt !== undefined) this.host.spin.stop();
      const receivedAt = now();
      const granted = !fault && answer > 0;
      if (turnStartedAt !== undefined && !granted) {
        this.#handOverFailed = true;
        this.#announce();
      }
      waiter.dirty ||= fault ? fault.mayHaveRun : granted || (waits && this.policy.marks);
      this.#queue.remove(waiter);
      if (waiter.settled) {
        // Abandoned. The first undo may have overtaken it.
        if (waiter.dirty) this.host.undo(gate, owner, ttlMs);
        this.host.errands.finish();
      } else if (fault) this.#onFault(waiter, fault);
      else if (answer === 0) {
        this.leave(waiter);
        waiter.onOuterGone?.();
      } else if (!granted) this.#onBusy(waiter, -answer, wakeUps !== this.#wakeUps);
      else if (receivedAt >= safeDeadline(sentAt, ttlMs)) {
        this.#onFault(waiter, new Fault('unconfirmed', `Redis took longer to answer than the lease of ${ttlMs} ms`));
      } else {
        waiter.dirty = false;
        // Whole milliseconds, which a held lock stores without boxing them.
        waiter.accept({ owner, answer, sentAt: Math.floor(sentAt), receivedAt, turnStartedAt });
        if (this.#queue.next) this.#onGranted(turnStartedAt !== undefined, receivedAt - sentAt);
      }
    });
  }

  /** For the sake of waiters that Redis cannot count. It is shorter than a timer, and fake timers cannot freeze it. */
  #idleOneRoundTrip(): void {
    this.gate.release(newOwnerId(), 0, 'hand-over', () => {
      this.#standBackUntil = 0;
      this.#admit(1);
    });
  }

  /** The release before a hand-over told nobody. Undoing an unused id does, if the lock is free. */
  #announce(): void {
    this.host.undo(this.gate, newOwnerId(), MAX_SLEEP_MS);
  }

  #onGranted(handedOver: boolean, roundTripMs: number): void {
    this.#turnMs = Math.min(Math.max(TURN_ROUND_TRIPS * roundTripMs, TURN_MS), MAX_TURN_MS);
    this.fault = undefined;
    this.#failures = this.#standBackUntil = 0;
    if (this.policy.exclusive) this.#noteBusy();
    // A semaphore probes for further permits two at a time.
    this.#admit(this.policy.exclusive ? 1 : handedOver ? 0 : Math.max(this.policy.wakes, this.#permits + 2));
    // Nobody may be left without a reason to ask again.
    if (this.#queue.next && this.#timerDueAt === Infinity) this.#sleepAtMost(PATIENCE_MS);
  }

  #onBusy(waiter: Waiter, retryInMs: number, wokenMeanwhile: boolean): void {
    this.fault = undefined;
    this.#failures = 0;
    this.#queue.putBack(waiter);
    this.#noteBusy();
    if (!this.#queue.next) return;

    this.#watch ??= this.gate.watch(waiter.owner, () => this.wake());
    const sleepMs = Math.min(retryInMs, this.#watch.heardAt === undefined ? POLL_MS : MAX_SLEEP_MS);
    if (wokenMeanwhile) {
      this.#sleepAtMost(sleepMs);
      this.#admit(this.#wakeUps > this.#standBackUntil ? this.policy.wakes : 0);
    } else this.#sleep(sleepMs);
  }

  #onFault(waiter: Waiter, fault: Fault): void {
    this.#busyAt = undefined;
    if (!fault.transient) {
      waiter.fail(fault.toLockError(waiter.gate.name));
      this.#admit(1);
      return;
    }
    // An undone id is never used again, since a late copy of the undo would release its next grant.
    if (fault.kind === 'unconfirmed' && !this.policy.queuesInRedis) {
      this.host.undo(waiter.gate, waiter.owner, waiter.ttlMs);
      waiter.dirty = false;
    }
    this.fault = fault;
    this.#queue.putBack(waiter);
    this.#sleep(backoffMs(++this.#failures));
  }

  #noteBusy(): void {
    this.#busyAt = now();
    this.#queue.timeOutOverdue();
  }

  /** Nobody asks until a wake-up, or for `ms`. */
  #sleep(ms: number): void {
    this.#permits = 0;
    this.#timerDueAt = Infinity;
    this.#sleepAtMost(ms);
  }

  #sleepAtMost(ms: number): void {
    const dueAt = now() + ms;
    if (dueAt >= this.#timerDueAt) return;
    clearTimeout(this.#timer);
    this.#timerDueAt = dueAt;
    this.#timer = timerAt(dueAt, () => {
      this.#timerDueAt = Infinity;
      this.#admit(1);
    });
  }
}
