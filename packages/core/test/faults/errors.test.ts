import { startRedis } from '@keyhold/testkit';
import { outcome, Scope } from './support/harness.js';
import { useRigs } from './support/rig.js';

const { testKinds } = useRigs();

testKinds(
  'busy, aborted, lost, colliding and down each have their own error',
  { commandTimeoutMs: 1000 },
  async (rig) => {
    const { lock, rival, name, servers, network } = rig;
    const reason = new Error('cancelled');
    await rival.withLock(async () => {
      expect(await outcome(lock.acquire({ waitMs: 20 }))).toBe('LOCK_TIMEOUT');
      const controller = new AbortController();
      const waiting = outcome(lock.acquire({ signal: controller.signal }));
      await rig.untilSubscribed();
      controller.abort(reason);
      expect(await waiting).toBe(reason);
    });

    const hold = await lock.acquire();
    const keys = await rig.keys();
    await Promise.all(servers.map(({ admin }) => admin.del(keys)));
    expect(await outcome(hold.release())).toBe('LOCK_LOST');

    for (const { admin } of servers) await admin.set(name, 'data');
    await expect(lock.acquire()).rejects.toMatchObject({ code: 'LOCK_CONFLICT', cause: expect.any(Error) });
    for (const { admin } of servers) expect([await admin.get(name), await admin.pttl(name)]).toEqual(['data', -1]);

    network.refuse();
    await expect(lock.tryLock()).rejects.toMatchObject({ code: 'LOCK_UNAVAILABLE', cause: expect.any(Error) });
  },
);

testKinds('bad times are refused before any write, and a wait of zero is honoured', {}, async (rig) => {
  const commands = rig.network.record();
  for (const leaseMs of [123.45, 0, NaN, -2, 2 ** 31]) {
    await expect(rig.lock.tryLock(0, leaseMs)).rejects.toThrow(RangeError);
  }
  for (const waitMs of [NaN, -1]) await expect(rig.lock.tryLock(waitMs)).rejects.toThrow(RangeError);
  expect(commands).toEqual([]);

  const hold = await rig.rival.acquire();
  expect(await rig.lock.tryLock(0)).toBe(false);
  expect(commands.map(([name]) => name)).not.toContain('subscribe');

  // 2 ** 31 overflows a timer, which would then fire at once.
  const waiting = outcome(rig.lock.withLock(() => 'ran', { waitMs: 2 ** 31 }));
  await rig.untilSubscribed();
  await hold.release();
  expect(await waiting).toBe('ran');
});

test('a counter beside a sorted set of data is not taken for a semaphore', async () => {
  await using scope = new Scope();
  const server = await scope.start(startRedis());
  await server.admin.set('user:{1}:n', 3);
  await server.admin.zadd('user:{1}:n:timeout', Date.now() + 60_000, 'session-16-chars');
  const client = scope.open(server.url);

  expect(await client.describe('user:{1}:n')).toBeNull();
  expect(await outcome(client.getSemaphore('user:{1}:n', 4).forceUnlock())).toBe('LOCK_CONFLICT');
  expect([await server.admin.get('user:{1}:n'), await server.admin.zcard('user:{1}:n:timeout')]).toEqual(['3', 1]);
});
