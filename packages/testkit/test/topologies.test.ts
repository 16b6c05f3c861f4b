import { startCluster, startReplicated, startSentinel, startSingle } from '@keyhold/testkit';

jest.setTimeout(120_000);

describe.each([
  ['single', startSingle],
  ['replicated', startReplicated],
  ['sentinel', startSentinel],
  ['cluster', startCluster],
])('%s', (name, start) => {
  let topology;
  afterAll(() => topology.stop());

  test('serves clients through proxies, and lists keys and channels', async () => {
    topology = await start();
    expect(topology.name).toBe(name);
    const route = await topology.proxied();
    const recordings = route.proxies.map((proxy) => proxy.record());
    const client = route.connect({ keyPrefix: 'p:' });
    for (const key of ['a', 'b', 'c']) await client.set(key, 1);
    expect(recordings.flat().filter(([command]) => command === 'set')).toHaveLength(3);
    expect(await topology.keys()).toEqual(['p:a', 'p:b', 'p:c']);
    await topology.flush();
    expect(await topology.keys()).toEqual([]);
    await topology.connect().subscribe('news');
    expect(await topology.channels()).toEqual(['news']);
  });
});

describe('faults', () => {
  let topology;
  afterEach(() => topology.stop());

  test('a link isolates one replica', async () => {
    topology = await startReplicated({ replicas: 2, proxyLinks: true });
    topology.links[0].blackhole();
    await topology.primary.admin.set('a', 1);
    expect(await topology.primary.admin.wait(1, 0)).toBe(1);
    expect(await topology.replicas[0].admin.get('a')).toBeNull();
    topology.links[0].heal();
    await topology.replicas[1].restart();
    await topology.settled();
    for (const { admin } of topology.replicas) expect(await admin.get('a')).toBe('1');
  });
});

describe.each([
  ['sentinel', startSentinel, (topology, mode) => topology.failover(mode)],
  ['cluster', () => startCluster({ replicas: 1 }), (topology, mode) => topology.failover('a', mode)],
])('%s failover', (_, start, failover) => {
  let topology;
  beforeAll(async () => {
    topology = await start();
  });
  afterAll(() => topology.stop());

  test.each(['graceful', 'kill', 'pause'])('%s', async (mode) => {
    const client = topology.connect();
    await client.set('a', mode);
    client.disconnect();
    const { from, to } = await failover(topology, mode);
    expect(await topology.primaries()).toContain(to);
    expect(await topology.primaries()).not.toContain(from);
    expect(await to.admin.get('a')).toBe(mode);
    await topology.revive(from);
    expect(await from.info('replication')).toMatchObject({ role: 'slave', master_port: String(to.port) });
  });
});

describe('migration', () => {
  let cluster;
  afterEach(() => cluster.stop());

  test('stops half way, then moves the slot, and can move it back', async () => {
    cluster = await startCluster();
    const client = cluster.connect();
    await client.mset('{a}1', 1, '{a}2', 2);
    const { from, to } = await cluster.migrateSlot('a', {
      async during({ from, to }) {
        expect([await from.admin.dbsize(), await to.admin.dbsize()]).toEqual([1, 1]);
      },
    });
    expect(await cluster.nodeFor('a')).toBe(to);
    expect(await client.mget('{a}1', '{a}2')).toEqual(['1', '2']);
    await cluster.migrateSlot('a', { to: from });
    expect(await from.admin.dbsize()).toBe(2);
  });
});
