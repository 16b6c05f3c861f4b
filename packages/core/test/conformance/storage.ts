import { once } from 'node:events';
import { eventually } from '@keyhold/testkit';
import { codeOf, failureOf, LONG } from '../support/async.js';
import { FORMS } from '../support/forms.js';
import type { Chapter } from '../support/scene.js';

const DATA = {
  string: ['set', 'hello'],
  counter: ['set', '42'],
  list: ['rpush', 'a', 'b'],
  set: ['sadd', 'a'],
  'sorted set': ['zadd', '1', 'a'],
  hash: ['hset', 'name', 'Ada', 'age', '36'],
  'hash of one counter': ['hset', 'visits', '1'],
  'hash with a mode': ['hset', 'mode', 'read', 'visits', '1'],
};

export const storage: Chapter = (it, kind) => {
  for (const [what, [command, ...args]] of Object.entries(DATA)) {
    it(`a ${what} under the name gives LOCK_CONFLICT, and stays untouched`, async ({ lock, backend, members }) => {
      const key = members.at(-1);
      const onEach = (fn) => Promise.all(backend.connections.map(fn));
      const snapshot = () => onEach((redis) => Promise.all([redis.dumpBuffer(key), redis.pttl(key)]));
      await onEach((redis) => redis[command](key, ...args));
      const before = await snapshot();

      expect(await failureOf(lock.tryLock())).toMatchObject({ code: 'LOCK_CONFLICT', lockName: key });
      expect(await codeOf(lock.lock())).toBe('LOCK_CONFLICT');
      for (const options of [undefined, { owner: 'visits' }, { owner: 'name' }]) {
        const answer = await lock.forceUnlock(options).catch(({ code }) => code);
        expect(answer).toBe(kind.storedAsCounter && what === 'counter' ? false : 'LOCK_CONFLICT');
      }
      expect(await snapshot()).toEqual(before);
      await onEach((redis) => redis.del(key));
    });
  }

  it('data that replaces a held lock survives its release', async ({ lock, backend, members, erase }) => {
    await lock.lock();
    await erase();
    for (const redis of backend.connections) await redis.set(members[0], 'hello');
    expect(await codeOf(lock.unlock())).toBe('LOCK_LOST');
    for (const redis of backend.connections) {
      expect([await redis.pttl(members[0]), await redis.getdel(members[0])]).toEqual([-1, 'hello']);
    }
  });

  it('every key of a holder and its waiter has a TTL', async ({ lock, rival, backend, name }) => {
    await lock.lock();
    const waiter = FORMS.withLock(rival, () => 'in');
    const isChannel = (trace) => /^redisson_(lock__channel|rwlock|sc):/.test(trace);
    await eventually(async () => (await backend.traces(name)).some(isChannel));
    const endless = [];
    for (const key of await backend.traces(name)) {
      if ((await backend.connections[0].pttl(key)) === -1) endless.push(key);
    }
    expect(endless).toEqual(kind.fenced ? [`redisson_lock_token:{${name}}`] : []);
    await lock.unlock();
    await waiter;
  });

  it('a client that may not use pub/sub emits degraded, and is still served', async (scene) => {
    const client = scene.newClient({}, scene.backend.clientWithoutChannels);
    const degraded = once(client, 'degraded');
    await scene.rival.lock(LONG);
    const waiter = FORMS.withLock(scene.make(client), () => 'in');
    expect(await degraded).toMatchObject([{ feature: 'pub-sub', error: { message: expect.stringMatching('NOPERM') } }]);
    await scene.rival.unlock();
    expect(await waiter).toBe('in');
  });
};
