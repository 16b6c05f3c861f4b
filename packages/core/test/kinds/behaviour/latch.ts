import { track } from '../support.js';

export function latchBehaviour(world) {
  const latch = (client = world.client()) => client.getCountDownLatch('ready');

  test('is open until a count is set, and never goes below zero', async () => {
    const ready = latch();
    expect(await ready.wait({ waitMs: 0 })).toBe(true);
    expect(await ready.countDown()).toBe(0);
    expect(await ready.getCount()).toBe(0);
  });

  test('lets one of several clients set the count, and another once it has ended', async () => {
    const latches = [latch(), latch(), latch()];
    const results = await Promise.all(latches.map((each) => each.trySetCount(1)));
    expect(results.sort()).toEqual([false, false, true]);
    await latches[0].countDown();
    expect(await latches[1].trySetCount(7)).toBe(true);
    expect(await latches[2].getCount()).toBe(7);
  });

  test('counts each of many parallel calls once', async () => {
    const latches = [latch(), latch()];
    const counts = [...Array(100).keys()];
    await latches[0].trySetCount(100);
    const left = await Promise.all(counts.map((i) => latches[i % 2].countDown()));
    expect(left.sort((a, b) => a - b)).toEqual(counts);
  });

  test('releases every waiter at zero, and none before', async () => {
    const [ready, other] = [latch(), latch()];
    await ready.trySetCount(2);
    const waits = [ready, ready, other, other, other].map((each) => track(each.wait()));
    await ready.countDown();
    expect(await other.wait({ waitMs: 100 })).toBe(false);
    expect(waits.filter(({ settled }) => settled)).toEqual([]);
    await ready.countDown();
    expect(await Promise.all(waits.map(({ promise }) => promise))).toEqual(Array(5).fill(true));
  });

  test('cancels one wait, and leaves the others and the count alone', async () => {
    const ready = latch();
    await ready.trySetCount(1);
    const controller = new AbortController();
    const [cancelled, patient] = [ready.wait({ signal: controller.signal }), ready.wait()];
    expect(await ready.wait({ waitMs: 0 })).toBe(false);
    controller.abort('enough');
    await expect(cancelled).rejects.toBe('enough');
    await expect(ready.wait({ signal: controller.signal })).rejects.toBe('enough');
    expect(await ready.getCount()).toBe(1);
    await ready.countDown();
    expect(await patient).toBe(true);
  });

  test('lets waiters through when its TTL ends an unfinished count', async () => {
    const ready = latch();
    await ready.trySetCount(5, { ttlMs: 300 });
    await ready.countDown();
    expect(await latch().wait({ waitMs: 10_000 })).toBe(true);
    expect(await ready.getCount()).toBe(0);
  });

  test('rejects a waiter whose client closes', async () => {
    const client = world.client();
    await latch(client).trySetCount(1);
    const wait = track(latch(client).wait());
    await client.close();
    await expect(wait.promise).rejects.toMatchObject({ code: 'LOCK_CLOSED' });
  });

  test('refuses bad arguments, and sets nothing', async () => {
    const ready = latch();
    for (const count of [0, -1, 1.5, NaN, '3']) await expect(ready.trySetCount(count)).rejects.toThrow(/^count must/);
    await expect(ready.trySetCount(1, { ttlMs: 0 })).rejects.toThrow(/^ttlMs must/);
    await expect(ready.trySetCount(1, { ttl: 5 })).rejects.toThrow(/Unknown option "ttl"/);
    await expect(ready.wait({ waitMs: -1 })).rejects.toThrow(/^waitMs must/);
    await expect(ready.wait(500)).rejects.toThrow(/Options must be an object/);
    expect(await ready.getCount()).toBe(0);
  });
}
