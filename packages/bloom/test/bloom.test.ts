import { inspect } from 'node:util';
import { startCluster, startProxy, startRedis, startSentinel, startSingle } from '@keyhold/testkit';
import { openBloomFilter } from '../src/index.js';

const SIZING = { expectedItems: 1000, falsePositiveRate: 0.01 };
const series = (seed, length) => Array.from({ length }, (_, i) => `${seed}:${i}`);
const share = (answers) => answers.filter(Boolean).length / answers.length;

describe.each([
  ['a single server', startSingle],
  ['Sentinel', startSentinel],
  ['Cluster', startCluster],
])('on %s', (_, start) => {
  let topology;
  beforeAll(async () => (topology = await start()), 90_000);
  afterAll(() => topology.stop());

  test.each([{}, { keyPrefix: 'app:', stringNumbers: true }, { enableAutoPipelining: true }])(
    'any name works through a client with %j',
    async (options) => {
      const redis = topology.connect(options);
      try {
        for (const name of ['plain', '{tag}x', 'a{b', 'a}b', '{}a', '{}a{b}', '锁 "*\n']) {
          const filter = await openBloomFilter({ redis, name, ...SIZING });
          expect(filter.created).toBe(true);
          expect(await filter.add('a')).toBe(true);
          expect(await filter.add(['a', 'b', 'b'])).toEqual([false, true, false]);
          await filter.close();

          const again = await openBloomFilter({ redis, name, ...SIZING });
          expect(again.created).toBe(false);
          expect(await again.contains(['a', 'c', 'b'])).toEqual([true, false, true]);
          expect(await again.count()).toBe(2);
          expect(await topology.keys('*')).toEqual([(options.keyPrefix ?? '') + name]);
          expect([await again.delete(), await again.delete()]).toEqual([true, false]);
        }
      } finally {
        redis.disconnect();
      }
    },
  );
});

describe('a filter', () => {
  let server;
  const open = (options = {}) => openBloomFilter({ redis: server.admin, name: 'f', ...SIZING, ...options });
  beforeAll(async () => (server = await startRedis({ password: 'hunter2' })));
  beforeEach(() => server.admin.flushall());
  afterAll(() => server.stop());

  test('of a million items has no false negative, and keeps within 1.2 times its rate', async () => {
    const filter = await open({ expectedItems: 1_000_000 });
    const items = series('seed-1', 1_000_000);
    await filter.add(items);
    expect(share(await filter.contains(items))).toBe(1);
    const rate = share(await filter.contains(series('seed-2', 200_000)));
    expect(rate).toBeLessThan(0.012);
    expect(rate).toBeGreaterThan(0.01 / 1.2);
    expect(Math.abs((await filter.count()) - 1_000_000)).toBeLessThan(5_000);
  }, 240_000);

  test.each([
    [10, 0.0001],
    [5_000, 0.5],
    [5_000, 0.3],
    [100, 1e-9],
  ])('of %d items keeps to a rate of %d', async (expectedItems, falsePositiveRate) => {
    const filter = await open({ expectedItems, falsePositiveRate });
    await filter.add(series('in', expectedItems));
    expect(share(await filter.contains(series('out', 10_000)))).toBeLessThanOrEqual(falsePositiveRate * 1.2);
  });

  test('is stored as documented', async () => {
    await (await open()).add('abc');
    const stored = await server.admin.getBuffer('f');
    expect(stored.subarray(0, 128).toString()).toBe('keyhold-bloom 1 1000 0.01 9600 7'.padEnd(128));
    expect(stored).toHaveLength(128 + 9600 / 8);
    const xxh64OfAbc = 0x44bc2cf5ad770999n;
    const [a, b] = [Number(xxh64OfAbc % 9600n), Number((xxh64OfAbc / 9600n) % 9600n)];
    for (let i = 0; i < 7; i++) {
      expect(await server.admin.getbit('f', 1024 + ((a + i * b + (i ** 3 - i) / 6) % 9600))).toBe(1);
    }
    expect(await server.admin.bitcount('f', 128, -1)).toBe(7);
  });

  test('takes numbers, bytes and any iterable', async () => {
    const filter = await open();
    await filter.add(new Set([42, 'é', '']));
    expect(await filter.contains(['42', 42n, '', 43].values())).toEqual([true, true, true, false]);
    expect(await filter.contains(Buffer.from('é'))).toBe(true);
    expect(await filter.contains([])).toEqual([]);
  });

  test('splits bulk calls and counts into bounded commands', async () => {
    const filter = await open({ expectedItems: 5_000_000 });
    await server.resetCommandCounts();
    await filter.add(series('x', 2_710));
    expect(Math.abs((await filter.count()) - 2_710)).toBeLessThan(5);
    expect(await server.commandCounts()).toMatchObject({ bitfield: 10, bitcount: 3 });
  });

  test('refuses other parameters, naming both', async () => {
    await open();
    await expect(open({ expectedItems: 2000 })).rejects.toMatchObject({
      code: 'BLOOM_MISMATCH',
      message: expect.stringMatching(/expectedItems 1000 and falsePositiveRate 0.01, not expectedItems 2000/),
    });
    await server.admin.setrange('f', 14, '2');
    await expect(open()).rejects.toThrow('format version 2');
  });

  test.each([
    ['set', 'data'],
    ['set', ''],
    ['hset', 'a', 'b'],
  ])('leaves other data alone: %s %j', async (command, ...args) => {
    const filter = await open();
    await server.admin.del('f');
    await server.admin.call(command, 'f', ...args);
    const before = await server.admin.dumpBuffer('f');
    for (const call of [open, () => filter.add('a'), () => filter.delete()]) {
      await expect(call()).rejects.toMatchObject({ code: 'BLOOM_CONFLICT' });
    }
    expect(await server.admin.dumpBuffer('f')).toEqual(before);
  });

  test('gives no answer once it has gone, or come back with other parameters', async () => {
    const filter = await open();
    const calls = [() => filter.contains('a'), () => filter.add(series('x', 5_000)), () => filter.count()];
    await server.admin.del('f');
    for (const call of calls) await expect(call()).rejects.toMatchObject({ code: 'BLOOM_MISSING' });
    expect(await server.admin.dbsize()).toBe(0);
    const successor = await open({ falsePositiveRate: 0.001 });
    for (const call of calls) await expect(call()).rejects.toMatchObject({ code: 'BLOOM_MISMATCH' });
    expect(await successor.count()).toBe(0);
  });

  test.each([
    [{ expectedItems: 0 }, 'positive integer'],
    [{ expectedItems: '10' }, 'numbers'],
    [{ expectedItems: 1e9 }, 'MiB'],
    [{ falsePositiveRate: 1 }, '0.01 for 1%'],
    [{ falsePositiveRate: NaN }, '0.01 for 1%'],
    [{ name: '' }, 'name must'],
    [{ redis: {} }, 'redis must'],
    [{ redis: 'nonsense' }, 'redis://'],
    [{ errorRate: 0.1 }, 'Unknown option'],
  ])('rejects %j with nothing written', async (options, message) => {
    await expect(open(options)).rejects.toThrow(message);
    expect(await server.admin.dbsize()).toBe(0);
  });

  test.each([undefined, null, NaN, {}])('adds nothing when one item is %p', async (bad) => {
    const filter = await open();
    await expect(filter.add([...series('x', 900), bad])).rejects.toThrow('at index 900');
    expect(await filter.count()).toBe(0);
  });

  test('connects by URL, reconnects, and closes its connection', async () => {
    const proxy = await startProxy(server.port);
    try {
      const filter = await open({ redis: `redis://:hunter2@127.0.0.1:${proxy.port}` });
      await filter.add('a');
      proxy.cut();
      expect(await filter.contains('a')).toBe(true);
      await filter.close();
      await expect(filter.contains('a')).rejects.toMatchObject({ code: 'BLOOM_UNAVAILABLE' });
    } finally {
      await proxy.stop();
    }
  });

  test('says why a URL does not work, without its password', async () => {
    const error = await open({ redis: `redis://:wrong-secret@127.0.0.1:${server.port}` }).catch((e) => e);
    expect(error).toMatchObject({ code: 'BLOOM_UNAVAILABLE', message: expect.stringContaining('WRONGPASS') });
    expect(inspect(error, { depth: null })).not.toContain('wrong-secret');
    await expect(open({ redis: `${server.url}/99` })).rejects.toThrow('out of range');
    expect(await server.admin.dbsize()).toBe(0);
  });
});
