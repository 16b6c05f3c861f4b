import { BEST_PEER, type Scenario } from '../scenario.js';
import type { LibraryName } from '../worker/setup.js';
import { CONTENDED, keyhold, peer, tuningFor, UNCONTENDED, under, type Workload } from './contenders.js';

const PLAIN = 'keyhold plain lock';
const HEALTHY = 'all five up';
const SMALL = { tasks: 1 };
const LARGE = { processes: 2, tasks: 32, work: 'counter' } as const;
const REDLOCKS: LibraryName[] = ['redis-semaphore', 'redlock'];

/** With no peers, a kind runs beside the plain lock. */
const KINDS: [id: string, title: string, Workload, peers?: LibraryName[]][] = [
  ['fair-small', 'Fair lock, one task', { ...SMALL, kind: 'fair' }],
  ['fair-large', 'Fair lock, 2 processes × 32 tasks', { ...LARGE, kind: 'fair' }],
  ['read-write-small', 'Read-write lock, one reader', { ...SMALL, kind: 'read-write', readers: 1 }],
  [
    'read-write-large',
    'Read-write lock, 2 processes × 28 readers and 4 writers',
    { ...LARGE, kind: 'read-write', readers: 7 / 8 },
  ],
  ['multi-small', 'Multi-lock of 2 names, one task', { ...SMALL, kind: 'multi', size: 2 }, ['redlock']],
  ['multi-large', 'Multi-lock of 20 names, 2 processes × 32 tasks', { ...LARGE, kind: 'multi', size: 20 }, ['redlock']],
  [
    'semaphore-small',
    'Semaphore of 2 permits, one task',
    { ...SMALL, kind: 'semaphore', size: 2 },
    ['redis-semaphore'],
  ],
  [
    'semaphore-large',
    'Semaphore of 8 permits, 2 processes × 32 tasks',
    { ...LARGE, kind: 'semaphore', size: 8, work: 'permits' },
    ['redis-semaphore'],
  ],
  ['redlock-small', 'RedLock on five nodes, one task', { ...SMALL, site: 'fiveNodes' }, REDLOCKS],
  ['redlock-large', 'RedLock on five nodes, 2 processes × 32 tasks', { ...LARGE, site: 'fiveNodes' }, REDLOCKS],
  [
    'latch-small',
    'Latch with a count of 1 and one waiter, beside one plain lock',
    { ...SMALL, kind: 'latch', size: 1 },
  ],
  [
    'latch-large',
    'Latch with a count of 100 and 100 waiters, beside 100 plain locks at once',
    { ...SMALL, kind: 'latch', size: 100 },
  ],
];

export const kinds: Scenario[] = [
  ...KINDS.map(([id, title, workload, peers]): Scenario => ({
    id,
    title,
    metrics: workload.work ? CONTENDED : UNCONTENDED,
    pace: 0.5,
    contenders: [
      keyhold('keyhold', workload),
      ...(peers?.map((library) => peer(library, under(workload), tuningFor(workload))) ?? [
        keyhold(PLAIN, { ...workload, kind: workload.kind === 'latch' ? 'several' : 'plain' }, 'reference'),
      ]),
    ],
    targets: [{ metric: 'perSecond', against: peers ? BEST_PEER : PLAIN, atLeast: peers && workload.work && 2 }],
  })),
  {
    id: 'fair-queue',
    title: 'Fair lock, as its queue grows',
    metrics: ['perSecond', 'lostUpdates'],
    // The long queue must have formed by the end of the warm-up.
    pace: 2,
    contenders: [100, 10_000].map((tasks) =>
      keyhold(`${tasks.toLocaleString('en')} waiters`, { tasks, kind: 'fair', work: 'counter' }),
    ),
    targets: [{ metric: 'perSecond', against: '100 waiters', atLeast: 2 / 3 }],
  },
  {
    id: 'redlock-faults',
    title: 'RedLock with two of five nodes down, one task',
    metrics: UNCONTENDED,
    pace: 0.7,
    contenders: [
      keyhold(HEALTHY, { ...SMALL, site: 'fiveNodes' }),
      keyhold('two dead', { ...SMALL, site: 'twoDead' }),
      keyhold('two black-holed', { ...SMALL, site: 'twoSilent' }),
    ],
    targets: [{ metric: 'perSecond', against: HEALTHY, atLeast: 0.5 }],
  },
];
