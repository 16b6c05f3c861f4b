import { setTimeout as sleep } from 'node:timers/promises';
import type { AcquireOptions, BaseLockClient, FencedHold, Hold } from 'keyhold';
import { now, type Held, type Recorder } from '../history.js';
import type { FenceService, Peer } from '../messages.js';
import type { Random } from '../random.js';
import { FAIR_LOCK, LONGEST_LEASE_MS, WATCHDOG_TIMEOUT_MS } from '../settings.js';
import { CANCELLED, type Calls } from './calls.js';
import { FORMS, HOLD_FORMS, type Form } from './forms.js';
import type { Target } from './targets.js';

const LOOK_EVERY_MS = 20;
const MAX_DEPTH = 2;

interface Plan {
  form: Form;
  options: AcquireOptions & { waitMs: number };
  workMs: number;
}

/** Takes locks in random ways, and records for how long the public API says that it holds them. */
export class Contender {
  clingUntil = 0;
  #lastId = 0;
  #fairOwner: string | undefined;

  constructor(
    client: BaseLockClient,
    private readonly random: Random,
    private readonly calls: Calls,
    private readonly record: Recorder,
    private readonly fence: Peer<FenceService>,
  ) {
    client.on('acquired', ({ name, owner }) => {
      if (name === FAIR_LOCK) this.#fairOwner = owner;
    });
  }

  /** One acquisition, with all that is nested in it. It never rejects. */
  async contend(target: Target, outer?: Held, depth = 0): Promise<void> {
    const { calls, random } = this;
    const { kind, locks, lock } = target;
    const { form, options, workMs } = this.#plan(target, depth);
    const name = `${form} of ${kind} ${lock.name}`;
    const asking = calls.begin(name, options.waitMs);
    let call = asking;
    let cancellation: NodeJS.Timeout | undefined;
    if (HOLD_FORMS.includes(form) && random.oneIn(15)) {
      const controller = new AbortController();
      options.signal = controller.signal;
      cancellation = setTimeout(
        () => {
          asking.dueAt = Math.min(asking.dueAt, now());
          controller.abort(CANCELLED);
        },
        random.between(1, 10),
      );
    }

    try {
      await FORMS[form](lock, options, async (hold) => {
        calls.end(asking);
        const id = `${process.pid}.${++this.#lastId}`;
        const from = now();
        const holder = outer?.holder ?? id;
        const held: Held = { type: 'held', id, holder, kind, locks, calledAt: asking.from, from, until: from };
        if (kind === 'fenced' && !outer) held.token = (hold as FencedHold).token;
        await this.#work(target, held, hold, workMs, depth);
        call = calls.begin(`release after ${name}`);
      });
    } catch (error) {
      calls.failed(name, error);
    } finally {
      clearTimeout(cancellation);
      calls.end(call);
    }
  }

  async #work(target: Target, held: Held, hold: Hold | undefined, workMs: number, depth: number): Promise<void> {
    const { random } = this;
    const signal = random.oneIn(4) ? hold?.signal : undefined;
    // The clock is read first, so a pause between the two lines shortens the recorded hold and never lengthens it.
    const stillHolds = (): boolean => {
      held.until = now();
      const holds = target.lock.isHeldByCurrentContext() && !signal?.aborted;
      if (holds) this.record(held);
      return holds;
    };
    stillHolds();

    if (held.token !== undefined) await this.#increment(target.lock.name, held.token);
    if (depth < MAX_DEPTH && random.oneIn(4)) {
      const nested = () => this.contend(random.pick([target, ...target.inner]), held, depth + 1);
      await (random.oneIn(5) ? Promise.all([nested(), nested()]) : nested());
    }
    if (hold && random.oneIn(50)) await this.calls.make(`extend of ${target.lock.name}`, () => hold.extend(500));
    const endAt = now() + workMs;
    while (now() < endAt) {
      await sleep(Math.min(workMs, LOOK_EVERY_MS));
      // While this hold is intact, it is the last that this process was granted.
      if (target.lock.name === FAIR_LOCK && depth === 0) held.owner = this.#fairOwner;
      if (!stillHolds()) return;
    }
    if (workMs === 0) stillHolds();
  }

  /** Writes without asking whether it still holds the lock, as a paused process would. */
  async #increment(lock: string, token: number): Promise<void> {
    const value = await this.fence.call('read', lock, token);
    if (this.random.oneIn(200)) await sleep(100);
    if (value !== null) await this.fence.call('write', lock, token, value + 1);
  }

  #plan({ kind }: Target, depth: number): Plan {
    const { random } = this;
    const form = random.pick<Form>(kind === 'fenced' ? HOLD_FORMS : [...HOLD_FORMS, 'tryLock', 'tryLock']);
    const waitMs = random.pick([0, 20, 200, 200, 500, 1500]);
    if (depth === 0 && kind === 'plain' && now() < this.clingUntil && random.oneIn(3))
      return { form, options: { waitMs, leaseMs: LONGEST_LEASE_MS }, workMs: LONGEST_LEASE_MS - 500 };

    // A fair waiter whose short lease ran out before it heard of the grant would rightly queue again.
    const leased = (kind !== 'fair' || depth > 0) && random.oneIn(3);
    const leaseMs = leased ? random.pick([50, 500, 2000]) : undefined;
    const workMs = this.#workMs(leaseMs, kind === 'fair' ? 1 : 0);
    if (depth === 0 && kind !== 'fenced' && random.oneIn(20))
      return { form: 'lock', options: { waitMs: Infinity, leaseMs }, workMs };
    return { form, options: { waitMs, leaseMs }, workMs };
  }

  /** Mostly brief. Now and then it outlasts a short lease, a renewal, or the watchdog's whole lease. */
  #workMs(leaseMs: number | undefined, leastMs: number): number {
    const { random } = this;
    if (leaseMs === 50 && random.oneIn(25)) return 120;
    if (random.oneIn(1500)) return WATCHDOG_TIMEOUT_MS * random.pick([0.4, 0.4, 1.2]);
    return Math.max(random.pick([0, 0, 1, 3]), leastMs);
  }
}
