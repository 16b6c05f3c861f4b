import { join } from 'node:path';
import { BEST_PEER, type Contender, type Scenario, type Target } from '../scenario.js';
import { probeTrial } from '../trials/team.js';
import type { HeldJob } from '../worker/probes.js';
import { installed } from '../workers.js';
import { fieldUnder, keyhold, UNCONTENDED } from './contenders.js';

const DEFAULT_WATCHDOG_MS = 30_000;
const NODE_VERSIONS = ['20', '24'];

function held(form: HeldJob['form'], count: number, rounds: number): Contender {
  const trial = probeTrial((worker, endpoints, { scale }) =>
    worker.call('held', endpoints, {
      form,
      count: count * scale,
      rounds,
      watchdogTimeoutMs: DEFAULT_WATCHDOG_MS * scale,
    }),
  );
  const configuration = `held for ${(rounds * DEFAULT_WATCHDOG_MS) / 3_000} s`;
  return { label: `${count.toLocaleString('en')} locks, ${form}`, role: 'ours', trials: [{ ...trial, configuration }] };
}

function waiters(count: number): Contender {
  const trial = probeTrial((worker, endpoints, { scale }) => worker.call('timeouts', endpoints, count * scale));
  return { label: `${count.toLocaleString('en')} waiters`, role: 'ours', trials: [trial] };
}

const HELD = [held('acquire', 100_000, 3), held('tryLock', 100_000, 3)] as const;
const MILLION_HELD = held('acquire', 1_000_000, 4);

function growsEvenlyFrom(against: string, of?: string): Target[] {
  return [
    { metric: 'microsEach', of, against, atMost: 1.5 },
    { metric: 'bytesEach', of, against, atMost: 1.5 },
  ];
}

export const scale: Scenario[] = [
  {
    id: 'held',
    title: 'Locks held under the watchdog',
    metrics: ['microsEach', 'bytesEach', 'scriptsPerRound', 'stallMs', 'lostLocks'],
    once: true,
    contenders: [...HELD, MILLION_HELD],
    targets: [
      { metric: 'lostLocks', atMost: 0 },
      ...HELD.flatMap(({ label: of }): Target[] => [
        { metric: 'scriptsPerRound', of, atMost: 2_000 },
        { metric: 'bytesEach', of, atMost: 1_024 },
        { metric: 'stallMs', of, atMost: 20 },
      ]),
      ...growsEvenlyFrom(HELD[0].label, MILLION_HELD.label),
    ],
  },
  {
    id: 'timeouts',
    title: 'Waiters on one lock, timing out together',
    metrics: ['microsEach', 'bytesEach'],
    contenders: [waiters(10_000), waiters(100_000)],
    targets: growsEvenlyFrom('10,000 waiters'),
  },
  {
    id: 'replica',
    title: '256 tasks, with one replica confirming',
    metrics: UNCONTENDED,
    contenders: (['tryLock', 'withLock'] as const).flatMap((form) => [
      keyhold(`${form}, one replica`, { tasks: 256, form, site: 'replicated' }),
      keyhold(`${form}, no replica`, { tasks: 256, form }, 'reference'),
    ]),
    targets: ['tryLock', 'withLock'].map((form) => ({
      metric: 'perSecond',
      of: `${form}, one replica`,
      against: `${form}, no replica`,
      atLeast: 0.5,
    })),
  },
  {
    id: 'cluster',
    title: '256 tasks on a cluster of three primaries',
    metrics: UNCONTENDED,
    pace: 0.7,
    contenders: fieldUnder({ tasks: 256, site: 'cluster' }),
    targets: [{ metric: 'perSecond', against: BEST_PEER, atLeast: 1.5 }],
  },
  {
    id: 'awaits',
    title: "The cost of one of the application's own `await`s",
    metrics: ['awaitUnusedNs', 'awaitInUseNs', 'awaitIdleNs', 'hookOnWhenIdle'],
    once: true,
    contenders: NODE_VERSIONS.map((version) => ({
      label: `Node ${version}`,
      role: 'ours',
      trials: [
        probeTrial(
          (worker, endpoints) => worker.call('awaits', endpoints),
          () => join(installed('node', version), 'bin/node'),
        ),
      ],
    })),
    targets: [{ metric: 'hookOnWhenIdle', atMost: 0 }],
  },
];
