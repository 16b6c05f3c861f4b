import { admits, KINDS, take, untilWaiters } from '../support.js';

const CONFLICT = { code: 'LOCK_CONFLICT', lockName: 'n' };
const FAMILIES = [['lock', 'fenced', 'fair'], ['read', 'write'], ['semaphore']];
const [MUTEXES] = FAMILIES;

export function mixingBehaviour(world) {
  const strangersTo = (kind) => FAMILIES.filter((family) => !family.includes(kind)).flat();

  test.each(Object.keys(KINDS))('a held %s refuses the other families, and stays held', async (kind) => {
    const [client, other] = [world.client(), world.client()];
    const hold = await take(KINDS[kind](client, 'n'));
    for (const stranger of strangersTo(kind)) {
      await expect(take(KINDS[stranger](other, 'n'))).rejects.toMatchObject(CONFLICT);
      await expect(KINDS[stranger](other, 'n').forceUnlock()).rejects.toMatchObject(CONFLICT);
      await expect(hold.run(() => take(KINDS[stranger](client, 'n')))).rejects.toMatchObject(CONFLICT);
    }
    await hold.release();
    for (const stranger of strangersTo(kind)) expect(await admits(KINDS[stranger](other, 'n'))).toBe(true);
  });

  test.each(Object.keys(KINDS))('a held %s refuses a latch', async (kind) => {
    const hold = await take(KINDS[kind](world.client(), 'n'));
    const latch = world.client().getCountDownLatch('n');
    await expect(latch.trySetCount(3)).rejects.toMatchObject(CONFLICT);
    await expect(latch.countDown()).rejects.toMatchObject(CONFLICT);
    await hold.release();
  });

  test.each(Object.keys(KINDS))('a running latch refuses a %s', async (kind) => {
    const latch = world.client().getCountDownLatch('n');
    await latch.trySetCount(3);
    await expect(take(KINDS[kind](world.client(), 'n'))).rejects.toMatchObject(CONFLICT);
    expect(await latch.getCount()).toBe(3);
  });

  test('a semaphore does not end a latch whose count equals its limit', async () => {
    const client = world.client();
    await client.getCountDownLatch('n').trySetCount(3, { ttlMs: 60_000 });
    await admits(client.getSemaphore('n', 3)).catch((error) => expect(error).toMatchObject(CONFLICT));
    expect(await client.getCountDownLatch('n').getCount()).toBe(3);
  });

  test.each(MUTEXES.flatMap((held) => MUTEXES.filter((kind) => kind !== held).map((kind) => [held, kind])))(
    'a held %s excludes a %s, which gets it after the release',
    async (held, kind) => {
      const [client, other] = [world.client(), world.client()];
      const hold = await take(KINDS[held](client, 'n'));
      expect(await admits(KINDS[kind](other, 'n'))).toBe(false);
      // Shorter than the timer that backs up a message.
      const wait = take(KINDS[kind](other, 'n'), { waitMs: 6_000 });
      await untilWaiters(client, 'n', 1);
      await other.describe('n');
      await hold.release();
      await wait;
    },
  );

  test('plain and fair calls re-enter a fenced hold, but a fenced call needs a token to keep', async () => {
    const client = world.client();
    await client.getFencedLock('n').withLock(async () => {
      expect([await admits(client.getLock('n')), await admits(client.getFairLock('n'))]).toEqual([true, true]);
    });
    await expect(client.getLock('n').withLock(() => take(client.getFencedLock('n')))).rejects.toMatchObject(CONFLICT);
  });
}
