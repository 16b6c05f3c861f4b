import { type SentinelTopology, startSentinel } from '@keyhold/testkit';
import { Scope, uniqueName, until } from './support/harness.js';
import { expectExclusion, expectToCarryOn } from './support/workloads.js';

jest.setTimeout(120_000);

let sentinel: SentinelTopology;
beforeAll(async () => {
  sentinel = await startSentinel();
});
afterEach(async () => {
  for (const server of sentinel.servers) if (server.state !== 'running') await sentinel.revive(server);
});
afterAll(() => sentinel.stop());

test.each(['kill', 'pause', 'graceful'] as const)(
  'holds, renewals, waiters and contention on many names carry on through a failover (%s)',
  async (mode) => {
    await using scope = new Scope();
    const names = Array.from({ length: 30 }, uniqueName);
    const failOver = async () => {
      // Whichever server is promoted has no scripts.
      await Promise.all(sentinel.servers.map(({ admin }) => admin.script('FLUSH')));
      await sentinel.failover(mode);
    };
    await expectToCarryOn(scope, sentinel, uniqueName(), () => expectExclusion(scope, sentinel, names, failOver));
  },
);

test('a lock taken between the promotion and its announcement gets no second holder', async () => {
  await using scope = new Scope();
  const name = uniqueName();
  const open = () => scope.open(sentinel.connect({ lazyConnect: true })).getLock(name);
  const lock = open();
  await lock.withLock(() => undefined);
  await sentinel.settled();
  const former = await sentinel.primary();

  const failover = sentinel.failover('graceful');
  await until(async () => (await former.info('replication')).connected_slaves !== '2');
  const [hold] = await Promise.all([lock.acquire(), failover]);
  expect(await open().tryLock()).toBe(false);
  await hold.release();
});

test('a new client gets past a silent sentinel', async () => {
  await using scope = new Scope();
  const first = sentinel.sentinels[0]!;
  first.pause();
  scope.defer(() => first.resume());
  const lock = scope.open(sentinel.connect({ lazyConnect: true })).getLock(uniqueName());
  expect(await lock.withLock(() => 'ran')).toBe('ran');
});
