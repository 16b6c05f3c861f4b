// Messages that are lost or must be passed on, and requests that arrive twice.
import { eventually, startProxy } from '@keyhold/testkit';
import { take, track, untilNoKeys, untilWaiters, useBackend } from './support.js';

const world = useBackend('single');
let proxy;

beforeEach(async () => {
  proxy = await startProxy(world.topology.server.port);
});
afterEach(() => proxy.stop());

describe('latch', () => {
  /** A waiter that has subscribed, and has read the count since. */
  async function sleepingWaiter() {
    const commands = proxy.record();
    const wait = track(world.client({ redis: proxy.url }).getCountDownLatch('n').wait({ waitMs: 15_000 }));
    await eventually(() => /subscribe.*evalsha/.test(commands.map(([name]) => name).join()));
    return wait;
  }

  test('a countDown whose reply is lost counts once', async () => {
    const latch = world.client({ redis: proxy.url }).getCountDownLatch('n');
    await latch.trySetCount(3);
    const [left] = await Promise.all([latch.countDown(), proxy.dropReply('"countDown"')]);
    expect([left, await latch.getCount()]).toEqual([2, 2]);
  });

  test('a trySetCount whose reply is lost still says that it set the count', async () => {
    const latch = world.client({ redis: proxy.url }).getCountDownLatch('n');
    const [set] = await Promise.all([latch.trySetCount(3), proxy.dropReply('"start"')]);
    expect([set, await latch.getCount()]).toEqual([true, 3]);
  });

  test('late copies of its writes neither restart a finished count nor lower the next', async () => {
    const latch = world.client({ redis: proxy.url }).getCountDownLatch('n');
    const commands = proxy.record();
    await latch.trySetCount(1);
    await latch.countDown();
    const [start, countDown] = commands.filter(([name]) => name.startsWith('eval'));

    await world.redis.call(...start);
    expect(await latch.getCount()).toBe(0);
    await latch.trySetCount(5);
    await world.redis.call(...countDown);
    expect(await latch.getCount()).toBe(5);
  });

  test('deleting it lets a waiter through', async () => {
    await world.client().getCountDownLatch('n').trySetCount(2);
    const wait = await sleepingWaiter();
    await world.redis.del('n');
    expect(await wait.promise).toBe(true);
  });

  test('a waiter that was cut off when the count ended gets through', async () => {
    const latch = world.client().getCountDownLatch('n');
    await latch.trySetCount(1);
    const wait = await sleepingWaiter();
    proxy.refuse();
    await latch.countDown();
    expect(wait.settled).toBe(false);
    proxy.heal();
    expect(await wait.promise).toBe(true);
  });

  test('a finished latch leaves no key', async () => {
    const latch = world.client({ commandTimeoutMs: 600 }).getCountDownLatch('n');
    await latch.trySetCount(1);
    await latch.countDown();
    await untilNoKeys(world.topology);
  });
});

describe('fair lock', () => {
  test('a head that leaves while the lock is free wakes the next waiter', async () => {
    const [client, other] = [world.client(), world.client({ redis: proxy.url })];
    await take(client.getFairLock('n'));
    const controller = new AbortController();
    const head = track(take(other.getFairLock('n'), { signal: controller.signal }));
    await untilWaiters(client, 'n', 1);
    const next = take(client.getFairLock('n'));
    await untilWaiters(client, 'n', 2);
    const successor = await world.redis.lindex('redisson_lock_queue:{n}', 1);
    const listener = world.topology.connect();
    const heard = [];
    await listener
      .on('message', (_, message) => heard.push(message))
      .subscribe(`redisson_lock__channel:{n}:${successor}`);

    proxy.blackhole();
    await world.redis.del('n');
    controller.abort();
    proxy.heal();
    await next;
    await eventually(() => expect(heard).toContain('0'));
    expect(head.settled).toBe(true);
    listener.disconnect();
  });

  test('a waiter whose connections are cut keeps its one place', async () => {
    const client = world.client();
    const hold = await take(client.getFairLock('n'));
    const served = [];
    const dropped = proxy.dropReply('"acquireFair"');
    const first = world
      .client({ redis: proxy.url })
      .getFairLock('n')
      .withLock(() => served.push('first'));
    await dropped;
    const second = client.getFairLock('n').withLock(() => served.push('second'));
    await eventually(async () => (await world.topology.channels()).length === 2);
    expect(await client.describe('n')).toMatchObject({ waiters: 2 });

    proxy.refuse();
    await hold.release();
    proxy.heal();
    await Promise.all([first, second]);
    expect(served).toEqual(['first', 'second']);
  });
});

test('a setPermits whose reply is lost changes the limit once', async () => {
  const client = world.client({ redis: proxy.url });
  const semaphore = client.getSemaphore('n', 2);
  await take(semaphore);
  await Promise.all([semaphore.setPermits(5), proxy.dropReply('"setLimit"')]);
  expect([semaphore.permits, (await client.describe('n')).permits]).toEqual([5, 5]);
});
