import { type SentinelTopology, startSentinel } from '@keyhold/testkit';
import { Scope, uniqueName } from './support/harness.js';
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
    // SENTINEL FAILOVER leaves the old primary writable for a moment, with a replica to make a majority.
    const replicas = mode === 'graceful' ? 2 : undefined;
    await expectToCarryOn(scope, sentinel, uniqueName(), () =>
      expectExclusion(scope, sentinel, names, failOver, replicas),
    );
  },
);

test('a new client gets past a silent sentinel', async () => {
  await using scope = new Scope();
  const first = sentinel.sentinels[0]!;
  first.pause();
  scope.defer(() => first.resume());
  const lock = scope.open(sentinel.connect({ lazyConnect: true })).getLock(uniqueName());
  expect(await lock.withLock(() => 'ran')).toBe('ran');
});
