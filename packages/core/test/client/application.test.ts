import { once } from 'node:events';
import { eventually } from '@keyhold/testkit';
import { Redis } from 'ioredis';
import { codeOf, sleep, times } from '../support/async.js';
import { useServer } from '../support/server.js';

const redis = useServer();

test("the application's client is never used or closed, and keyhold's own connections are", async () => {
  const own = new Redis(redis.proxy.url);
  try {
    await once(own, 'ready');
    const sent = jest.spyOn(own, 'sendCommand');
    const client = redis.client({ redis: own });
    await Promise.all(times(2, () => client.getFairLock('a').withLock(() => sleep(20))));
    await client.close();

    await eventually(() => redis.proxy.connections === 1);
    expect(sent).not.toHaveBeenCalled();
    expect([own.status, await own.ping()]).toEqual(['ready', 'PONG']);
  } finally {
    own.disconnect();
  }
});

test("Redis has a hash of owner and count, and the last release publishes 0 on Redisson's channel", async () => {
  const { admin } = redis.server;
  const lock = redis.client().getLock('a');
  const commands = await admin.monitor();
  const published = [];
  commands.on('monitor', (_, [name, ...args]) => name === 'publish' && published.push(args));
  try {
    await lock.withLock(() =>
      lock.withLock(async () => expect(await admin.hgetall('a')).toEqual({ [(await lock.inspect()).owner]: '2' })),
    );
    await eventually(() => expect(published).toEqual([['redisson_lock__channel:{a}', '0']]));
  } finally {
    commands.disconnect();
  }
});

test('plain, fenced and fair locks of one name are one lock, and other kinds conflict with it', async () => {
  const [client, other] = [redis.client(), redis.client()];
  await client.getFencedLock('a').withLock(async () => {
    for (const getter of ['getLock', 'getFairLock']) {
      expect(await other[getter]('a').tryLock()).toBe(false);
      expect(await client[getter]('a').withLock(() => client.getLock('a').getHoldCount())).toBe(2);
    }
    for (const each of [client, other]) {
      const rw = each.getReadWriteLock('a');
      for (const lock of [rw.readLock(), rw.writeLock(), each.getSemaphore('a', 1)]) {
        expect(await codeOf(lock.tryLock())).toBe('LOCK_CONFLICT');
      }
    }
  });
});

test('a listener that fails becomes a warning, and the lock carries on', async () => {
  const warned = jest.spyOn(process, 'emitWarning').mockImplementation(() => {});
  const client = redis.client();
  client.on('acquired', () => JSON.parse('{'));
  client.on('released', () => Promise.reject(new Error('metrics are down')));
  expect(await client.getLock('a').withLock(() => 'done')).toBe('done');
  await eventually(() => warned.mock.calls.length === 2);
  expect(warned.mock.calls.flat()).toEqual([
    expect.stringMatching('acquired'),
    expect.stringMatching('metrics are down'),
  ]);
  warned.mockRestore();
});

test('control characters of a name are escaped in a message', async () => {
  const lock = redis.client().getLock('a\x1b[2J\x9b\n');
  await expect(lock.unlock()).rejects.toThrow(String.raw`Lock "a\u001b[2J\u009b\n"`);
});
