import { eventually } from '@keyhold/testkit';
import { admits, KINDS, PATIENTLY, take, track, untilAborted, untilWaiters } from '../support.js';

export function readWriteBehaviour(world) {
  const reader = (client = world.client()) => KINDS.read(client, 'doc');
  const writer = (client = world.client()) => KINDS.write(client, 'doc');

  test('lets readers overlap, and keeps a writer out until the last has left', async () => {
    const client = world.client();
    const holds = await Promise.all([take(reader(client)), take(reader(client)), take(reader())]);
    const writing = writer();
    for (const hold of holds) {
      expect(await admits(writing)).toBe(false);
      await hold.release();
    }
    expect(await admits(writing)).toBe(true);
  });

  test('lets a writer exclude readers and writers, of its own client too', async () => {
    const client = world.client();
    await take(writer(client));
    for (const lock of [reader(client), writer(client), reader(), writer()]) expect(await admits(lock)).toBe(false);
  });

  test('gives each reader its own lease', async () => {
    const client = world.client();
    const long = await take(reader(client), { leaseMs: 60_000 });
    const short = await take(reader(client), { leaseMs: 300 });
    await untilAborted(short.signal);
    await eventually(async () => expect((await client.describe('doc')).holders).toHaveLength(1));
    expect(await admits(writer())).toBe(false);
    await long.release();
    expect(await admits(writer())).toBe(true);
  });

  test('holds back new readers while a writer waits, but not nested reads', async () => {
    const client = world.client();
    const reading = await take(reader(client));
    const order = [];
    const write = writer().withLock(() => order.push('write'));
    await untilWaiters(client, 'doc', 1);

    expect(await admits(reader())).toBe(false);
    const read = reader(client).withLock(() => order.push('new read'));
    await untilWaiters(client, 'doc', 2);
    await reading.run(() => reader(client).withLock(() => order.push('nested read'), { waitMs: 0 }));
    await reading.release();
    await Promise.all([write, read]);
    expect(order).toEqual(['nested read', 'write', 'new read']);
  });

  test('serves a writer although readers always overlap', async () => {
    const reading = reader();
    let hold = await take(reading);
    const write = track(writer().withLock(() => 'written', { waitMs: 15_000 }));
    while (!write.settled) {
      const next = await take(reading, { waitMs: 50 }).catch(() => undefined);
      await hold?.release();
      hold = next;
    }
    expect(await write.promise).toBe('written');
  });

  test('lets readers in again when the waiting writer gives up', async () => {
    const client = world.client();
    await take(reader(client));
    const leaving = world.client();
    track(take(writer(leaving)));
    await untilWaiters(client, 'doc', 1);
    const read = take(reader());
    await untilWaiters(client, 'doc', 2);
    await leaving.close();
    expect(await admits(reader())).toBe(true);
    await read;
  });

  test('does not hold back readers for a writer that will not wait', async () => {
    await take(reader());
    expect(await admits(writer())).toBe(false);
    expect(await admits(reader())).toBe(true);
  });

  test('wakes all waiting readers together', async () => {
    const [first, second] = [world.client(), world.client()];
    const writing = await take(writer());
    const reads = [first, first, first, second, second].map((client) => take(reader(client)));
    await untilWaiters(first, 'doc', 2);
    await writing.release();
    await Promise.all(reads);
    expect((await first.describe('doc')).holders).toHaveLength(5);
  });

  test('lets parallel reads inside a read overlap', async () => {
    const client = world.client();
    const outer = await take(reader(client));
    await outer.run(() => Promise.all([take(reader(client), { waitMs: 0 }), take(reader(client), { waitMs: 0 })]));
    const { holders } = await client.describe('doc');
    expect(new Set(holders.map(({ owner }) => owner)).size).toBe(3);
  });

  test('lets a writer read, and write again inside that read', async () => {
    const client = world.client();
    const [reading, writing, stranger] = [reader(client), writer(client), reader()];
    const counts = () => [reading.getHoldCount(), writing.getHoldCount()];
    await writing.withLock(async () => {
      expect(await reading.withLock(() => writing.withLock(counts))).toEqual([1, 2]);
      expect(await admits(stranger)).toBe(false);
    });
    expect(await client.describe('doc')).toBeNull();
  });

  test('lets a writer downgrade, which admits waiting readers and no writer', async () => {
    const client = world.client();
    await writer(client).lock();
    const read = reader().withLock(() => 'read');
    await untilWaiters(client, 'doc', 1);
    await reader(client).lock();
    await writer(client).unlock();

    expect(await read).toBe('read');
    expect(await admits(writer())).toBe(false);
    await expect(writer(client).tryLock()).rejects.toMatchObject({ code: 'LOCK_CONFLICT' });
    await reader(client).unlock();
    expect(await admits(writer())).toBe(true);
  });

  test('ends a write lease on time although its nested read goes on', async () => {
    const client = world.client();
    const writing = await take(writer(client), { leaseMs: 1_000 });
    await writing.run(() => take(reader(client), { leaseMs: 60_000 }));
    const stranger = reader();
    await eventually(() => admits(stranger), { ...PATIENTLY, intervalMs: 50 });
    expect(writing.signal.aborted).toBe(true);
    expect(await admits(writer())).toBe(false);
  });

  test('refuses a reader that asks to write, whatever its wait', async () => {
    const client = world.client();
    await reader(client).withLock(async () => {
      await expect(writer(client).lock()).rejects.toMatchObject({ code: 'LOCK_CONFLICT', lockName: 'doc' });
      expect(reader(client).getHoldCount()).toBe(1);
      expect(await admits(reader())).toBe(true);
    });
  });

  test('answers isLocked and forceUnlock for one side only', async () => {
    await Promise.all([take(reader()), take(reader())]);
    const [reading, writing] = [reader(), writer()];
    expect([await reading.isLocked(), await writing.isLocked()]).toEqual([true, false]);
    expect(await writing.forceUnlock()).toBe(false);
    expect(await reading.forceUnlock()).toBe(true);
    expect(await admits(writing)).toBe(true);
  });

  test('never has a writer beside anyone under mixed load', async () => {
    const inside = { read: 0, write: 0 };
    const overlaps = [];
    const work = async (client, side) => {
      for (let round = 0; round < 8; round++) {
        await KINDS[side](client, 'doc').withLock(async () => {
          inside[side]++;
          await client.describe('doc');
          if (inside.write > 0 && inside.read + inside.write > 1) overlaps.push({ ...inside });
          inside[side]--;
        });
      }
    };
    const clients = [world.client(), world.client(), world.client()];
    await Promise.all(
      clients.flatMap((client) => ['read', 'write', 'read', 'write'].map((side) => work(client, side))),
    );
    expect(overlaps).toEqual([]);
    expect(await clients[0].describe('doc')).toBeNull();
  });
}
