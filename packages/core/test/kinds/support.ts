import { join } from 'node:path';
import { eventually, spawnWorker, startCluster, startSentinel, startSingle } from '@keyhold/testkit';
import { createLockClient } from 'keyhold';
import { createMemoryLockClient } from 'keyhold/testing';

export { KINDS } from './kinds.js';

export const OWNER = /^kh:.+:\d+:\w+:\w+\.\w+$/;
/** How long a semaphore's keys outlast the last lease, when it is not released. */
export const SEMAPHORE_GRACE_MS = 3_600_000;
export const PATIENTLY = { timeoutMs: 15_000 };

const TOPOLOGIES = {
  single: () => startSingle(),
  sentinel: () => startSentinel({ downAfterMs: 30_000 }),
  cluster: () => startCluster({ replicas: 0 }),
};

/** Gives the enclosing `describe` a backend, which is emptied after each test. Each `client()` stands for a process. */
export function useBackend(name) {
  const clients = [];
  const world = {
    topology: undefined,
    redis: undefined,
    client(options = {}) {
      const client = world.redis
        ? createLockClient({ redis: world.redis, ...options })
        : createMemoryLockClient({ sharedWith: clients[0], ...options });
      clients.push(client);
      return client;
    },
  };
  beforeAll(async () => {
    world.topology = await TOPOLOGIES[name]?.();
    world.redis = world.topology?.connect();
  }, 60_000);
  afterEach(async () => {
    await Promise.all(clients.splice(0).map((client) => client.close({ drainMs: 0 })));
    await world.topology?.flush();
  });
  afterAll(() => world.topology?.stop());
  return world;
}

/** Acquires as a task of its own, so that the test does not own the hold and re-enter it. */
export async function take(lock, options?) {
  const hold = await lock.acquire(options);
  return hold;
}

/** Whether a newcomer gets the lock at once. It gives it back. */
export async function admits(lock) {
  const hold = await lock.tryAcquire();
  await hold?.release();
  return hold !== null;
}

/** Lets a test see whether a call has settled. A call still waiting at the end fails quietly. */
export function track(promise) {
  const call = { promise, settled: false };
  const settle = () => (call.settled = true);
  promise.then(settle, settle);
  return call;
}

export function untilWaiters(client, name, count) {
  return eventually(async () => expect((await client.describe(name)).waiters).toBe(count), PATIENTLY);
}

export function untilNoKeys(topology, pattern?) {
  return eventually(async () => expect(await topology.keys(pattern)).toEqual([]), PATIENTLY);
}

export function untilAborted(signal) {
  return eventually(() => signal.aborted && signal.reason, PATIENTLY);
}

export async function serverTime(redis) {
  const [seconds, microseconds] = await redis.time();
  return seconds * 1000 + Math.floor(microseconds / 1000);
}

/** Starts a process that makes `options.calls`, and resolves once `grants` of them are held. */
export async function startWorker(options, grants) {
  const worker = spawnWorker(join(__dirname, 'worker.ts'), [JSON.stringify(options)]);
  for (let i = 0; i < grants; i++) await worker.next();
  return worker;
}
