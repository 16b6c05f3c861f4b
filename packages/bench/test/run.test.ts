import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseOptions } from '../src/options.js';
import { runScenario } from '../src/runner.js';
import { ours, peer, under } from '../src/scenarios/contenders.js';
import { GROUPS } from '../src/scenarios/index.js';
import { bundleWorker, ROOT } from '../src/workers.js';

it('runs contenders in their own processes, and catches one that does not exclude', async () => {
  bundleWorker();
  const make = under({ processes: 2, tasks: 3, work: 'counter' });
  const contenders = [
    ...ours(make, ['tryLock']),
    peer('redis-semaphore', make, { pipelining: [false], retryMs: [10] }),
    peer('no lock', make, { pipelining: [false, true] }),
  ];
  const timing = { runs: 1, warmupMs: 0, runMs: 100, graceMs: 20_000, scale: 1 };
  const { rows } = await runScenario(
    { id: 'tiny', title: '', metrics: ['perSecond'], contenders, targets: [] },
    timing,
  );

  expect(rows.map(({ error }) => error)).toEqual([undefined, undefined, undefined]);
  for (const { outcomes } of rows.slice(0, 2)) {
    expect(outcomes).toMatchObject([{ stalled: false, lostUpdates: 0 }]);
    expect(outcomes[0].longestMs).toBeGreaterThan(0);
  }
  expect(rows[2].outcomes[0].lostUpdates).toBeGreaterThan(0);
}, 120_000);

it('has a place in the docs for every group', () => {
  const page = readFileSync(join(ROOT, 'docs/performance.md'), 'utf8');
  const marked = [...page.matchAll(/<!-- bench:(\S+) -->[^]*?<!-- \/bench:\1 -->/g)].map(([, group]) => group);
  expect(marked).toEqual(Object.keys(GROUPS));
});

it('keeps keyhold and one configuration of one peer in a quick run', () => {
  const { groups, timing } = parseOptions(['--quick', '--only', 'hot-16, replica']);
  const [hot, replica] = groups.flatMap(({ scenarios }) => scenarios);
  expect(hot.contenders.map(({ label, trials }) => [label, trials.length])).toEqual([
    ['keyhold tryLock', 1],
    ['keyhold withLock', 1],
    ['redis-semaphore', 1],
  ]);
  expect([replica.id, timing.runs]).toEqual(['replica', 1]);
});

it.each([
  ['--only hot', /No group or scenario is called "hot"/],
  ['--write --only hot-16', /whole groups/],
  ['--write --smoke', /full runs only/],
  ['--runs 0', /--runs needs a whole number/],
  ['--fast', /Unknown option/],
])('refuses %s', (line, message) => {
  expect(() => parseOptions(line.split(' '))).toThrow(message);
});
