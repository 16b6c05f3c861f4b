import type { Done, MutexBackend, Protocol } from '../base/contracts.js';
import { Errands, type Send } from '../base/errands.js';
import { noAnswer, type Fault } from '../base/fault.js';
import type { Settings } from '../base/options.js';
import { now } from '../base/time.js';
import type { Store } from '../redis/store.js';
import { VotingMutex } from './mutex.js';
import { RedLock } from './redlock.js';

/** One question to every node. */
export interface Poll<T> {
  ask(node: number, done: Done<T>): void;
  /** Takes each answer, late ones too. Returns whether the outcome is now certain. */
  count(node: number, answer: T): boolean;
  /** Called once: on a certain outcome, or when no further answer is worth waiting for. */
  conclude(turnout: Turnout): void;
}

export interface Turnout {
  readonly sentAt: number;
  answers: number;
  readonly faults: Fault[];
}

/** Independent primaries, of which a majority decides. */
export class Quorum implements MutexBackend {
  readonly size: number;
  readonly majority: number;
  /** Set once two nodes have turned out to be one server. */
  misconfigured: Fault | undefined;
  /** Nodes that failed or were late last time. They are asked, but not waited for while the others suffice. */
  readonly #suspects = new Set<number>();
  readonly #errands: Errands;

  constructor(
    private readonly stores: Store[],
    private readonly nodeTimeoutMs: number,
    private readonly settings: Settings,
  ) {
    this.#errands = new Errands(settings.commandTimeoutMs);
    this.size = stores.length;
    this.majority = Math.floor(this.size / 2) + 1;
  }

  mutex(name: string): Protocol {
    const nodes = this.stores.map((store) => new VotingMutex(store, name));
    return new RedLock(this, name, nodes);
  }

  close(): void {
    for (const store of this.stores) store.close();
  }

  /** Repeats a request to one node in the background, for as long as a default lease. */
  insist(send: Send<number>): void {
    this.#errands.run(send, undefined, now() + this.settings.watchdogTimeoutMs);
  }

  poll<T>(poll: Poll<T>): void {
    const turnout: Turnout = { sentAt: now(), answers: 0, faults: [] };
    const silent = new Set(this.stores.keys());
    let open = true;
    const conclude = () => {
      open = false;
      clearTimeout(timer);
      poll.conclude(turnout);
    };
    const timer = setTimeout(() => {
      for (const node of silent) {
        this.#suspects.add(node);
        turnout.faults.push(noAnswer());
      }
      conclude();
    }, this.nodeTimeoutMs);

    for (let node = 0; node < this.size; node++) {
      poll.ask(node, (fault, answer) => {
        silent.delete(node);
        if (fault?.transient) this.#suspects.add(node);
        else this.#suspects.delete(node);
        const certain = !fault && poll.count(node, answer);
        if (!open) return;
        if (fault) turnout.faults.push(fault);
        else turnout.answers++;
        if (certain || !this.#worthWaiting(turnout, silent)) conclude();
      });
    }
  }

  #worthWaiting({ answers }: Turnout, silent: Set<number>): boolean {
    if (answers < this.majority) return answers + silent.size >= this.majority;
    for (const node of silent) if (!this.#suspects.has(node)) return true;
    return false;
  }
}
