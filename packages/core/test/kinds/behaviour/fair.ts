import { admits, take, untilWaiters } from '../support.js';

export function fairBehaviour(world) {
  /** Holds the lock, and queues one waiter per entry of `options`, spread over three clients. */
  async function queueUp(options, holderOptions?) {
    const clients = [world.client(), world.client(), world.client()];
    const hold = await take(clients[0].getFairLock('q'), holderOptions);
    const served = [];
    const calls = [];
    for (const [i, option] of options.entries()) {
      const call = clients[(i * 2) % 3].getFairLock('q').withLock(() => served.push(i), option);
      calls.push(call.catch((error) => error));
      await untilWaiters(clients[0], 'q', i + 1);
    }
    return { client: clients[0], hold, served, calls };
  }

  test('serves waiters in order of arrival, across clients', async () => {
    const { hold, served, calls } = await queueUp(Array(9).fill({}));
    await hold.release();
    await Promise.all(calls);
    expect(served).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8]);
  });

  test('serves calls made in one tick in the order they were made', async () => {
    const lock = world.client().getFairLock('q');
    const order = [...Array(150).keys()];
    const served = [];
    await Promise.all(order.map((i) => lock.withLock(() => served.push(i))));
    expect(served).toEqual(order);
  });

  test('sends a holder that comes straight back to the end of the queue', async () => {
    const { client, hold, served } = await queueUp([{}, {}]);
    await Promise.all([hold.release(), client.getFairLock('q').withLock(() => served.push('again'))]);
    expect(served).toEqual([0, 1, 'again']);
  });

  test('lets the holder re-enter ahead of the queue', async () => {
    const { client, hold, served } = await queueUp([{}]);
    const lock = client.getFairLock('q');
    expect(await hold.run(() => lock.withLock(() => lock.getHoldCount(), { waitMs: 0 }))).toBe(2);
    expect(served).toEqual([]);
  });

  test('gives no place to a caller that will not wait', async () => {
    const { client } = await queueUp([{}]);
    expect(await admits(world.client().getFairLock('q'))).toBe(false);
    expect(await client.describe('q')).toMatchObject({ waiters: 1 });
  });

  test.each([
    ['head', 0, [1, 2]],
    ['middle', 1, [0, 2]],
    ['tail', 2, [0, 1]],
  ])('takes a cancelled waiter out of the %s of the queue', async (_, leaver, rest) => {
    const controller = new AbortController();
    const { client, hold, served, calls } = await queueUp(
      [0, 1, 2].map((i) => (i === leaver ? { signal: controller.signal } : {})),
    );
    controller.abort('changed my mind');
    expect(await calls[leaver]).toBe('changed my mind');
    await untilWaiters(client, 'q', 2);
    await hold.release();
    await Promise.all(calls);
    expect(served).toEqual(rest);
  });

  test('takes a waiter that times out, or whose client closes, out of the queue', async () => {
    const { client, hold } = await queueUp([]);
    const closing = world.client();
    const closed = take(closing.getFairLock('q')).catch((error) => error.code);
    await untilWaiters(client, 'q', 1);
    expect(await client.getFairLock('q').tryLock(100)).toBe(false);
    await closing.close();
    expect(await closed).toBe('LOCK_CLOSED');
    await hold.release();
    expect(await admits(client.getFairLock('q'))).toBe(true);
  });

  test('keeps the order when the lock is freed by force', async () => {
    const { served, calls } = await queueUp([{}, {}, {}]);
    expect(await world.client().getFairLock('q').forceUnlock()).toBe(true);
    await Promise.all(calls);
    expect(served).toEqual([0, 1, 2]);
  });

  test('keeps the order when the lease runs out, which sends no message', async () => {
    const client = world.client();
    await take(client.getFairLock('q'), { leaseMs: 300 });
    const served = [];
    await Promise.all([0, 1, 2].map((i) => client.getFairLock('q').withLock(() => served.push(i))));
    expect(served).toEqual([0, 1, 2]);
  });
}
