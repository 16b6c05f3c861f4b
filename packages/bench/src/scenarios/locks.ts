import { BEST_PEER, BEST_POLLING_PEER, type Scenario } from '../scenario.js';
import { loadTrial } from '../trials/load.js';
import { handOffTrial, idleTrial } from '../trials/waiting.js';
import { CONTENDED, field, fieldUnder, UNCONTENDED } from './contenders.js';

const STOCK = { processes: 4, tasks: 16 };

export const locks: Scenario[] = [
  {
    id: 'own-locks',
    title: '256 tasks, each on its own lock',
    metrics: UNCONTENDED,
    contenders: fieldUnder({ tasks: 256 }),
    targets: [{ metric: 'perSecond', against: BEST_PEER, atLeast: 2.5 }],
  },
  ...[16, 256].map((tasks): Scenario => ({
    id: `hot-${tasks}`,
    title: `One hot lock, 4 processes × ${tasks} tasks`,
    metrics: CONTENDED,
    contenders: fieldUnder({ processes: 4, tasks, work: 'counter' }),
    targets: [
      { metric: 'perSecond', against: BEST_PEER, atLeast: 2 },
      { metric: 'p99Ms', against: BEST_PEER, atMost: 0.25 },
      { metric: 'longestMs', against: BEST_PEER, atMost: 0.25 },
      { metric: 'share', atLeast: 0.5 },
    ],
  })),
  {
    id: 'one-task',
    title: 'One task, one lock',
    metrics: UNCONTENDED,
    contenders: fieldUnder({ tasks: 1 }),
    targets: [{ metric: 'perSecond', against: BEST_PEER, atLeast: 0.9 }],
  },
  {
    id: 'hand-off',
    title: 'From a release to a waiter running in another process',
    metrics: ['medianMs', 'lostUpdates'],
    pace: 0.6,
    contenders: [
      ...field(handOffTrial, { pipelining: [false, true], retryMs: [10] }),
      {
        label: 'redis-semaphore, polling hard',
        role: 'reference',
        trials: [handOffTrial({ library: 'redis-semaphore', retryMs: 1 })],
      },
    ],
    targets: [
      { metric: 'medianMs', against: BEST_POLLING_PEER, atMost: 0.2 },
      { metric: 'medianMs', against: 'node-redisson', atMost: 1 },
    ],
  },
  {
    id: 'stock',
    title: 'Stock deduction (GET, then SET), 4 processes × 16 tasks',
    metrics: ['perSecond', 'p99Ms', 'longestMs', 'retries', 'lostUpdates'],
    pace: 0.8,
    contenders: [
      ...fieldUnder({ ...STOCK, work: 'stock' }),
      { label: 'WATCH/MULTI', role: 'peer', trials: [loadTrial({ ...STOCK, library: 'no lock', work: 'watch' })] },
    ],
    targets: [
      { metric: 'perSecond', against: BEST_PEER, atLeast: 1 },
      { metric: 'p99Ms', against: BEST_PEER, atMost: 1 },
    ],
  },
  {
    id: 'idle-waiters',
    title: '1,000 idle waiters on one lock, for 2 s from their arrival',
    metrics: ['commands'],
    once: true,
    contenders: field((usage) => idleTrial(usage, 1_000, 2_000), { pipelining: [false], retryMs: [200] }),
    targets: [{ metric: 'commands', against: BEST_PEER, atMost: 0.01 }],
  },
];
