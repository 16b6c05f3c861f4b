import { eventually } from '@keyhold/testkit';
import { admits, take, untilAborted, untilWaiters } from '../support.js';

// On a cluster these are on three nodes.
const NAMES = ['a', 'b', 'c'];

export function multiBehaviour(world) {
  const locked = (client) => Promise.all(NAMES.map((name) => client.getLock(name).isLocked()));
  const untilLocked = (client, expected) => eventually(async () => expect(await locked(client)).toEqual(expected));

  test('holds every member, and releases every member', async () => {
    const client = world.client();
    const hold = await take(client.getMultiLock(NAMES));
    for (const name of NAMES) expect(await admits(world.client().getLock(name))).toBe(false);
    await hold.release();
    expect(await locked(client)).toEqual([false, false, false]);
  });

  test.each(NAMES)('keeps nothing when %s stays busy', async (busy) => {
    const client = world.client();
    await take(world.client().getLock(busy));
    for (const waitMs of [0, 50]) {
      expect(await client.getMultiLock(NAMES).tryLock(waitMs)).toBe(false);
      await untilLocked(
        client,
        NAMES.map((name) => name === busy),
      );
    }
  });

  test('waits holding only earlier names, and keeps nothing when cancelled', async () => {
    const client = world.client();
    await take(world.client().getLock('b'));
    const controller = new AbortController();
    const call = take(client.getMultiLock(['c', 'b', 'a']), { signal: controller.signal });
    await untilWaiters(client, 'b', 1);
    await untilLocked(client, [true, true, false]);
    controller.abort('enough');
    await expect(call).rejects.toBe('enough');
    await untilLocked(client, [false, true, false]);
  });

  test('keeps nothing when a member is another kind of lock', async () => {
    const client = world.client();
    await take(world.client().getSemaphore('b', 1));
    await expect(take(client.getMultiLock(NAMES))).rejects.toMatchObject({ code: 'LOCK_CONFLICT', lockName: 'b' });
    await eventually(() => admits(client.getMultiLock(['a', 'c'])));
  });

  test('has one deadline for all members', async () => {
    // Each member comes free within the wait of the one before, but the last long after the wait for all.
    const names = [...Array(20).keys()].map((i) => `m${10 + i}`);
    const other = world.client();
    await Promise.all(names.map((name, i) => take(other.getLock(name), { leaseMs: 300 * (i + 1) })));
    expect(await world.client().getMultiLock(names).tryLock(450)).toBe(false);
  });

  test('sorts and deduplicates any iterable of names', async () => {
    const client = world.client();
    const lock = client.getMultiLock(['b', 'a', 'b', 'a']);
    expect(lock.name).toBe(client.getMultiLock(new Set(['a', 'b'])).name);
    await take(lock);
    expect(await client.getLock('b').inspect()).toMatchObject({ holdCount: 1 });
  });

  test('never deadlocks or loses an update on transfers in opposite directions', async () => {
    const balances = { a: 0, b: 0, c: 0 };
    const transfer = async (client, from, to) => {
      for (let round = 0; round < 8; round++) {
        await client.getMultiLock([from, to]).withLock(async () => {
          const before = { ...balances };
          await client.describe(from);
          Object.assign(balances, { [from]: before[from] - 1, [to]: before[to] + 1 });
        });
      }
    };
    const clients = [world.client(), world.client()];
    const routes = ['ab', 'ba', 'bc', 'cb', 'ca', 'ac', 'ab'];
    await Promise.all(routes.map(([from, to], i) => transfer(clients[i % 2], from, to)));
    expect(balances).toEqual({ a: -8, b: 8, c: 0 });
  });

  test('lets code inside it re-enter each member', async () => {
    const client = world.client();
    await client.getMultiLock(NAMES).withLock(async () => {
      for (const lock of NAMES.map((name) => client.getLock(name))) {
        expect(await lock.withLock(() => lock.inspect(), { waitMs: 0 })).toMatchObject({ holdCount: 2 });
      }
      expect(await locked(client)).toEqual([true, true, true]);
    });
  });

  test('re-enters a member that the caller already holds, and leaves it held', async () => {
    const client = world.client();
    await client.getLock('b').withLock(async () => {
      expect(await admits(client.getMultiLock(NAMES))).toBe(true);
      expect(await locked(client)).toEqual([false, true, false]);
    });
  });

  test('is lost when any member is, and keeps the others until it is released', async () => {
    const client = world.client({ watchdogTimeoutMs: 600 });
    const hold = await take(client.getMultiLock(NAMES), { leaseMs: 60_000 });
    await world.client().getLock('b').forceUnlock();
    expect(await untilAborted(hold.signal)).toMatchObject({ code: 'LOCK_LOST', lockName: 'b' });
    expect(await locked(client)).toEqual([true, false, true]);
    await expect(hold.release()).rejects.toMatchObject({ code: 'LOCK_LOST' });
    expect(await locked(client)).toEqual([false, false, false]);
  });

  test('takes an early member again if it was lost during the wait', async () => {
    const [client, other] = [world.client(), world.client()];
    const blocker = await take(other.getLock('c'));
    const call = take(client.getMultiLock(NAMES));
    await untilWaiters(other, 'c', 1);
    await client.getLock('a').forceUnlock();
    await blocker.release();
    expect((await call).signal.aborted).toBe(false);
    expect(await locked(other)).toEqual([true, true, true]);
  });

  test('counts the lease from when the last member is held', async () => {
    const client = world.client();
    await take(world.client().getLock('b'), { leaseMs: 600 });
    await take(client.getMultiLock(['a', 'b']), { leaseMs: 10_000 });
    const last = await client.getLock('b').inspect();
    const readAt = performance.now();
    const first = await client.getLock('a').inspect();
    expect(first.ttlMs + performance.now() - readAt).toBeGreaterThan(last.ttlMs - 400);
  });

  test.each([
    ['no names', [], RangeError, /at least one name/],
    ['one string', 'abc', TypeError, /array of lock names/],
    ['an empty name', ['a', ''], RangeError, /cannot be empty/],
    ['a number', ['a', 7], TypeError, /must be a string/],
    ['too many names', [...Array(1001).keys()].map(String), RangeError, /at most 1000/],
  ])('refuses %s', (_, names, type, message) => {
    const get = () => world.client().getMultiLock(names);
    expect(get).toThrow(type);
    expect(get).toThrow(message);
  });
}
