import { join } from 'node:path';
import { spawnWorker } from '@keyhold/testkit';
import { createMemoryLockClient } from 'keyhold/testing';
import { times } from '../support/async.js';

const workers = [];
afterEach(() => Promise.all(workers.splice(0).map((worker) => worker.kill())));

async function reportOf(fixture, ...args) {
  const worker = spawnWorker(join(__dirname, 'fixtures', fixture), args, { execArgv: ['--expose-gc'] });
  workers.push(worker);
  const report = await worker.next();
  expect(await worker.exited).toMatchObject({ code: 0 });
  return report;
}

/** In bytes: less than one link of a context. */
const NOTHING = 32;
// The latest refusals and lapsed holds are remembered, and dropped in bulk, so the heap moves within a bound.
const LESS_THAN_A_REFUSAL = 128;
const LESS_THAN_A_HOLD = 800;

test.each([
  ['tryLock and unlock', NOTHING],
  ['withLock', NOTHING],
  ['re-entry under one long hold', NOTHING],
  ['hand over hand', NOTHING],
  ['failed attempts', LESS_THAN_A_REFUSAL],
  ['short leases that are never unlocked', LESS_THAN_A_HOLD],
])(
  'the heap stays flat over a loop of %s',
  async (loop, bytesPerRound) => {
    expect(await reportOf('heap.ts', loop)).toBeLessThan(bytesPerRound);
  },
  90_000,
);

test('the hook is off before the first use, and goes off again when idle', async () => {
  expect(await reportOf('hook.ts')).toEqual({
    beforeFirstUse: false,
    duringLongHold: true,
    holdCount: 1,
    holdCountAfterIdling: 2,
  });
});

test.each([
  ['oldest', (locks) => locks],
  ['newest', (locks) => locks.toReversed()],
])('one task holds 20,000 locks, and releases the %s first', async (_, ordered) => {
  await using client = createMemoryLockClient();
  const locks = times(20_000, (i) => client.getLock(`item:${i}`));
  const held = () => locks.filter((lock) => lock.getHoldCount() === 1).length;
  for (const lock of locks) await lock.lock(600_000);
  expect(held()).toBe(20_000);
  expect(await locks[0].withLock(() => locks[0].getHoldCount())).toBe(2);
  for (const lock of ordered(locks)) await lock.unlock();
  expect(held()).toBe(0);
  expect(await Promise.all(locks.map((lock) => lock.isLocked()))).not.toContain(true);
});
