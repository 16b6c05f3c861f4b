import type { Contender, Scenario, Trial } from '../scenario.js';
import { type Load, loadTrial } from '../trials/load.js';
import type { Form, LibraryName, Usage } from '../worker/setup.js';

/** The one that is usually fastest comes first. */
export const PEERS: LibraryName[] = [
  'redis-semaphore',
  'redlock',
  '@sesamecare-oss/redlock',
  'redlock-universal',
  'node-redisson',
];

export const UNCONTENDED: Scenario['metrics'] = ['perSecond', 'p99Ms'];
export const CONTENDED: Scenario['metrics'] = ['perSecond', 'p99Ms', 'longestMs', 'share', 'lostUpdates'];

export type Workload = Omit<Load, 'library'>;
export type MakeTrial = (usage: Usage) => Trial;

/** The settings that a peer tries, in every combination. */
export interface Tuning {
  pipelining: boolean[];
  retryMs?: number[];
}

export const under =
  (workload: Workload): MakeTrial =>
  (usage) =>
    loadTrial({ ...workload, ...usage });

export function tuningFor({ tasks, work }: Workload): Tuning {
  return { pipelining: tasks > 16 ? [true, false] : [false, true], retryMs: work && [100, 10] };
}

export function ours(make: MakeTrial, forms: Form[] = ['tryLock', 'withLock']): Contender[] {
  return forms.map((form) => ({
    label: `keyhold ${form}`,
    role: 'ours',
    trials: [make({ library: 'keyhold', form })],
  }));
}

/** keyhold's `withLock` under a label of its own. */
export function keyhold(label: string, workload: Workload, role: Contender['role'] = 'ours'): Contender {
  return { label, role, trials: [loadTrial({ ...workload, library: 'keyhold' })] };
}

export function peer(library: LibraryName, make: MakeTrial, tuning: Tuning): Contender {
  const polls = library !== 'node-redisson';
  const delays = (polls ? tuning.retryMs : undefined) ?? [undefined];
  const trials = tuning.pipelining.flatMap((pipelining) =>
    delays.map((retryMs) => make({ library, pipelining, retryMs })),
  );
  return { label: library, role: 'peer', polls, trials };
}

/** keyhold, every peer, and the floor. */
export function field(make: MakeTrial, tuning: Tuning): Contender[] {
  return [
    ...ours(make),
    ...PEERS.map((library) => peer(library, make, tuning)),
    { ...peer('SET NX', make, tuning), label: 'bare SET NX (floor)', role: 'reference' },
  ];
}

export function fieldUnder(workload: Workload): Contender[] {
  return field(under(workload), tuningFor(workload));
}
