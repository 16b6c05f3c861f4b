import type { Gate } from '../base/contracts.js';
import type { Errands } from '../base/errands.js';
import { Table } from '../base/table.js';
import { Line, type LineHost } from './line.js';
import { POLICIES } from './policy.js';
import { Spin } from './spin.js';
import type { Waiter } from './waiter.js';

/** A client's lines: one per lock that has waiters, for each kind and side. */
export class Lines implements LineHost {
  readonly spin = new Spin();
  readonly #mutexes = new Table<Line>();
  readonly #others = new Table<Line>();
  readonly #private = new Set<Line>();

  constructor(
    readonly errands: Errands,
    readonly heldSince: LineHost['heldSince'],
    readonly undo: LineHost['undo'],
  ) {}

  get waiters(): Waiter[] {
    return [...this.#mutexes.values(), ...this.#others.values(), ...this.#private].flatMap((line) => line.waiters);
  }

  find(gate: Gate): Line | undefined {
    return this.#shared(gate).get(keyOf(gate));
  }

  join(waiter: Waiter): void {
    const { gate } = waiter;
    const policy = POLICIES[gate.kind];
    // A nested read must not queue behind the readers that a waiting writer holds back.
    const alone = policy.queuesInRedis || waiter.within !== undefined;
    let line = alone ? undefined : this.find(gate);
    if (!line) {
      line = new Line(this, gate, policy, alone ? undefined : keyOf(gate));
      if (line.key === undefined) this.#private.add(line);
      else this.#shared(gate).set(line.key, line);
    }
    line.join(waiter);
  }

  emptied(line: Line): void {
    if (line.key === undefined) this.#private.delete(line);
    else if (this.#shared(line.gate).get(line.key) === line) this.#shared(line.gate).delete(line.key);
  }

  #shared(gate: Gate): Table<Line> {
    return isMutex(gate) ? this.#mutexes : this.#others;
  }
}

const isMutex = ({ kind }: Gate): boolean => kind === 'lock' || kind === 'fenced';

/** Semaphores that disagree on the limit get a line each, so that Redis can tell the one that is wrong. */
const keyOf = (gate: Gate): string => (isMutex(gate) ? gate.name : `${gate.kind} ${gate.capacity} ${gate.name}`);
