import { startRedis } from '@keyhold/testkit';
import { createLockClient } from 'keyhold';
import { createMemoryLockClient } from 'keyhold/testing';
import { codeOf, failureOf, sleep, times } from '../support/async.js';
import { criticalSection, FORMS, oneAtATime } from '../support/forms.js';

afterEach(() => jest.useRealTimers());

/** Each of these must end although the clock stands still. */
function testWithFrozenTime(connect) {
  let client;
  beforeEach(async () => {
    client = await connect();
    jest.useFakeTimers();
  });

  test('every form locks, re-enters and releases, and the client closes', async () => {
    const lock = client.getLock('forms');
    for (const holding of Object.values(FORMS)) {
      expect(await holding(lock, () => holding(lock, () => lock.getHoldCount()))).toBe(2);
    }
    expect(await lock.isLocked()).toBe(false);
    await client.close();
  });

  test.each([
    ['plain', () => client.getLock('plain')],
    ['fair', () => client.getFairLock('fair')],
    ['write', () => client.getReadWriteLock('rw').writeLock()],
    ['semaphore', () => client.getSemaphore('permit', 1)],
    ['multi', () => client.getMultiLock(['a', 'b'])],
  ])('parallel jobs on a %s lock are all served', async (_, make) => {
    const lock = make();
    const { seen, visit } = criticalSection();
    await Promise.all(times(5, () => lock.withLock(() => visit(lock, () => lock.isLocked()))));
    expect(seen).toEqual(oneAtATime(5));
    await client.close();
  });

  test('a busy lock answers, and a waiter is served by a release that comes much later', async () => {
    const lock = client.getLock('later');
    const hold = await lock.acquire();
    expect(await client.detached(() => lock.tryLock())).toBe(false);
    const waiter = client.detached(() => lock.withLock(() => 'in'));
    await jest.advanceTimersByTimeAsync(50);
    await hold.release();
    expect(await waiter).toBe('in');
    await client.close();
  });

  afterEach(async () => {
    jest.useRealTimers();
    await client.close({ drainMs: 0 });
  });
}

describe('a connected Redis client', () => {
  let server;
  beforeAll(async () => (server = await startRedis()));
  afterAll(() => server.stop());

  testWithFrozenTime(async () => {
    const client = createLockClient({ redis: server.url });
    const lock = client.getFairLock('warm-up');
    // Waiting opens the subscriber's connection too.
    await Promise.all(times(2, () => lock.withLock(() => sleep(50))));
    return client;
  });
});

describe('the memory client', () => {
  testWithFrozenTime(createMemoryLockClient);
});

describe('the memory client follows fake time', () => {
  let client, lock, rival;
  const pass = (ms) => jest.advanceTimersByTimeAsync(ms);
  beforeEach(() => {
    jest.useFakeTimers();
    client = createMemoryLockClient();
    lock = client.getLock('a');
    rival = createMemoryLockClient({ sharedWith: client }).getLock('a');
  });

  test('a lease runs out, and its waiter gets in on time', async () => {
    const { signal } = await lock.acquire({ leaseMs: 10_000 });
    const entered = jest.fn();
    const waiter = rival.withLock(entered);
    await pass(9_800);
    expect(signal.aborted).toBe(false);
    await pass(199);
    expect([signal.aborted, entered.mock.calls.length]).toEqual([true, 0]);
    await pass(2);
    expect(entered).toHaveBeenCalled();
    await waiter;
  });

  test('a latch opens when its TTL ends between two readings of the clock', async () => {
    for (let readings = 0; readings < 20; readings++) {
      const latch = client.getCountDownLatch('latch');
      await latch.trySetCount(1, { ttlMs: 100 });
      await pass(99);
      const read = performance.now.bind(performance);
      let left = readings;
      const clock = jest.spyOn(performance, 'now').mockImplementation(() => read() + (left-- > 0 ? 0 : 1));
      const waiter = latch.wait({ waitMs: 1_000 });
      await pass(1_000);
      clock.mockRestore();
      expect(await waiter).toBe(true);
    }
  });

  test('the watchdog renews to 30 s every 10 s', async () => {
    await lock.lock();
    await pass(9_999);
    expect(await lock.inspect()).toMatchObject({ ttlMs: 20_001 });
    await pass(1);
    expect(await lock.inspect()).toMatchObject({ ttlMs: 30_000 });
    await pass(3_600_000);
    expect([lock.getHoldCount(), await rival.tryLock()]).toEqual([1, false]);
    await lock.unlock();
  });

  test('a wait ends after 30 s by default, and lock() goes on', async () => {
    await rival.lock();
    const ended = jest.fn();
    const endless = FORMS.lock(lock, () => 'in');
    void codeOf(lock.acquire()).then(ended);
    await pass(29_999);
    expect(ended).not.toHaveBeenCalled();
    await pass(1);
    expect(ended).toHaveBeenCalledWith('LOCK_TIMEOUT');
    await pass(600_000);
    await rival.unlock();
    expect(await endless).toBe('in');
  });

  test('maxHoldMs and minHoldMs end on time', async () => {
    const hold = await lock.acquire({ maxHoldMs: 100_000 });
    await pass(99_000);
    expect(hold.signal.aborted).toBe(false);
    await pass(1_000);
    expect(await codeOf(hold.release())).toBe('LOCK_LOST');

    await lock.withLock(() => {}, { minHoldMs: 60_000 });
    await pass(59_999);
    expect(await lock.isLocked()).toBe(true);
    await pass(1);
    expect(await lock.isLocked()).toBe(false);
  });

  test('the getters read the clock when no timer has fired', async () => {
    await lock.lock(1_000);
    jest.clearAllTimers();
    jest.advanceTimersByTime(1_000);
    expect(lock.isHeldByCurrentContext()).toBe(false);
    expect(await codeOf(lock.unlock())).toBe('LOCK_LOST');
  });

  test("lose tells this client's holder at once, and another client's at its next renewal", async () => {
    expect(await failureOf(lock.withLock(({ signal }) => (client.lose('a'), signal.aborted)))).toMatchObject({
      code: 'LOCK_LOST',
      value: true,
    });
    const { signal } = await rival.acquire();
    client.lose('a');
    expect(signal.aborted).toBe(false);
    await pass(10_000);
    expect(signal.aborted).toBe(true);
  });

  test('setUnavailable fails calls after commandTimeoutMs', async () => {
    client.setUnavailable(true);
    const ended = jest.fn();
    void codeOf(lock.tryLock()).then(ended);
    await pass(2_999);
    expect(ended).not.toHaveBeenCalled();
    await pass(1);
    expect(ended).toHaveBeenCalledWith('LOCK_UNAVAILABLE');
    client.setUnavailable(false);
    expect(await lock.withLock(() => 'in')).toBe('in');
  });

  test('a hold survives a short outage, and not a long one', async () => {
    const { signal } = await lock.acquire();
    client.setUnavailable(true);
    await pass(25_000);
    client.setUnavailable(false);
    await pass(60_000);
    expect(signal.aborted).toBe(false);
    client.setUnavailable(true);
    await pass(30_000);
    expect([signal.aborted, await rival.tryLock()]).toEqual([true, true]);
  });

  test('close gives a hold 5 s by default', async () => {
    const { signal } = await lock.acquire();
    const closed = client.close();
    await pass(4_999);
    expect(signal.aborted).toBe(false);
    await pass(1);
    await closed;
    expect(signal.aborted).toBe(true);
  });
});
