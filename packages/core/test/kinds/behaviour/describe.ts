import { KINDS, OWNER, take, track, untilWaiters } from '../support.js';

const holder = (holdCount = 1) => ({
  owner: expect.stringMatching(OWNER),
  holdCount,
  ttlMs: expect.any(Number),
  host: expect.any(String),
  pid: process.pid,
  startedAt: expect.any(Date),
});

export function describeBehaviour(world) {
  test('gives null for a free name and for a latch', async () => {
    const client = world.client();
    expect(await client.describe('n')).toBeNull();
    await client.getCountDownLatch('n').trySetCount(2);
    expect(await client.describe('n')).toBeNull();
  });

  test.each(['lock', 'fenced', 'read', 'write', 'semaphore'])('names a %s and its holder', async (kind) => {
    const client = world.client();
    const hold = await take(KINDS[kind](world.client(), 'n'), { leaseMs: 60_000 });
    const description = await client.describe('n');
    expect(description).toMatchObject({ name: 'n', kind, holders: [holder()], waiters: 0 });
    expect(description.holders[0].ttlMs).toBeGreaterThan(30_000);
    expect(description.holders[0].ttlMs).toBeLessThanOrEqual(60_000);
    await hold.release();
    expect(await client.describe('n')).toBeNull();
  });

  test("gives a fenced lock's last token", async () => {
    const client = world.client();
    const { token } = await take(client.getFencedLock('n'));
    expect(await client.describe('n')).toMatchObject({ token });
  });

  test('counts the places of a fair lock, and the waiting clients of a plain one', async () => {
    const [client, other] = [world.client(), world.client()];
    for (const kind of ['fair', 'lock']) {
      await take(KINDS[kind](client, kind));
      for (let i = 0; i < 3; i++) track(take(KINDS[kind](other, kind)));
    }
    await untilWaiters(client, 'fair', 3);
    await untilWaiters(client, 'lock', 1);
    expect(await client.describe('fair')).toMatchObject({ kind: 'fair', holders: [holder()] });
  });

  test('lists a writer before its nested read', async () => {
    const client = world.client();
    const writing = KINDS.write(client, 'n');
    const description = await writing.withLock(() =>
      KINDS.read(client, 'n').withLock(() => writing.withLock(() => client.describe('n'))),
    );
    expect(description).toMatchObject({ kind: 'write', holders: [holder(2), holder(1)] });
  });

  test("gives a semaphore's limit and every holder", async () => {
    const client = world.client();
    await Promise.all([take(client.getSemaphore('n', 5)), take(client.getSemaphore('n', 5))]);
    expect(await client.describe('n')).toMatchObject({ permits: 5, holders: [holder(), holder()] });
  });
}
