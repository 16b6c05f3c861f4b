import { BEST_PEER, type Scenario } from '../scenario.js';
import { loadTrial } from '../trials/load.js';
import { CONTENDED, ours, peer, tuningFor, UNCONTENDED, under, type Workload } from './contenders.js';

const NETWORKS = [
  ['loopback', 'on loopback'],
  ['delayed', 'with about 1 ms added'],
] as const;

const SHAPES: [id: string, title: string, Workload][] = [
  ['few', '3 tasks on their own locks, 200-character names', { tasks: 3, nameLength: 200 }],
  ['many', '1,000 tasks on their own locks, 64-character names', { tasks: 1_000, nameLength: 64 }],
  ['yielding', '100 tasks on their own locks, each yielding while it holds', { tasks: 100, yields: true }],
  [
    'hot',
    '2 processes × 5 tasks on one lock, a 4-character name',
    { processes: 2, tasks: 5, nameLength: 4, work: 'counter' },
  ],
];

export const forms: Scenario[] = [
  {
    id: 'round-trip',
    title: 'The round trip of a PING',
    metrics: ['medianMs'],
    pace: 0.3,
    once: true,
    contenders: NETWORKS.map(([site, label]) => ({
      label,
      role: 'reference',
      trials: [loadTrial({ library: 'PING', tasks: 1, site })],
    })),
    targets: [],
  },
  ...NETWORKS.flatMap(([site, network]) =>
    SHAPES.map(([id, title, shape]): Scenario => {
      const make = under({ ...shape, site });
      return {
        id: `forms-${id}-${site}`,
        title: `${title}, ${network}`,
        metrics: shape.work ? CONTENDED : UNCONTENDED,
        pace: 0.4,
        contenders: [
          ...ours(make, ['tryLock', 'withLock', 'acquire', 'nested', 'fenced']),
          peer('redis-semaphore', make, tuningFor(shape)),
        ],
        targets: [{ metric: 'perSecond', against: BEST_PEER }],
      };
    }),
  ),
];
