import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { median } from 'simple-statistics';
import type { Contender, Scenario } from '../scenario.js';
import { loadTrial } from '../trials/load.js';
import { probeTrial } from '../trials/team.js';
import { ROOT } from '../workers.js';
import { keyhold, UNCONTENDED } from './contenders.js';

const CLI = join(ROOT, 'packages/cli/dist/keyhold.js');
const BARE_NODE = 'bare `node`';
const BARE_CALL = 'bare `withLock`';
const STARTS = 3;

/** Times a Node process from its start to its exit. */
function command(label: string, args: string[], role: Contender['role'] = 'ours'): Contender {
  return {
    label,
    role,
    trials: [
      {
        async run({ sites }) {
          const env = { ...process.env, REDIS_URL: (await sites.empty('loopback')).primaries[0]!.url };
          const times: number[] = [];
          while (times.length < STARTS) {
            const start = performance.now();
            await promisify(execFile)(process.execPath, args, { env });
            times.push(performance.now() - start);
          }
          return { medianMs: median(times) };
        },
      },
    ],
  };
}

export const tools: Scenario[] = [
  {
    id: 'cli',
    title: 'The command line, from start to exit',
    metrics: ['medianMs'],
    builds: ['cli'],
    contenders: [
      ...['--help', 'list', 'run job -- true'].map((line) => command(`\`keyhold ${line}\``, [CLI, ...line.split(' ')])),
      command(BARE_NODE, ['--eval', '0'], 'reference'),
    ],
    targets: [{ metric: 'medianMs', against: BARE_NODE }],
  },
  ...[1, 256].map((tasks): Scenario => ({
    id: `wrappers-${tasks}`,
    title: `The NestJS decorator and the OpenTelemetry instrumentation, ${tasks === 1 ? 'one task' : `${tasks} tasks`}`,
    metrics: UNCONTENDED,
    pace: 0.7,
    builds: ['nestjs', 'otel'],
    contenders: [
      { label: '`@WithLock`', role: 'ours', trials: [loadTrial({ library: '@keyhold/nestjs', tasks })] },
      { label: 'spans and metrics', role: 'ours', trials: [loadTrial({ library: '@keyhold/otel', tasks })] },
      keyhold(BARE_CALL, { tasks }, 'reference'),
    ],
    targets: [{ metric: 'perSecond', against: BARE_CALL }],
  })),
  {
    id: 'bloom',
    title: 'Bulk calls on a Bloom filter for a million items at 1%',
    metrics: ['addMicros', 'containsMicros'],
    pace: 0.3,
    builds: ['bloom'],
    contenders: [10, 10_000].map((itemsPerCall) => ({
      label: `${itemsPerCall.toLocaleString('en')} items a call`,
      role: 'ours',
      trials: [
        probeTrial((worker, endpoints, { runMs }) => worker.call('bloom', { ...endpoints, itemsPerCall, runMs })),
      ],
    })),
    targets: [
      { metric: 'addMicros', against: '10 items a call' },
      { metric: 'containsMicros', against: '10 items a call' },
    ],
  },
];
