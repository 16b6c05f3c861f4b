import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Redlock } from '@sesamecare-oss/redlock';
import { connect, type Guard, HOST, type Library, type LibraryName, membersOf, type Setup } from './setup.js';

/** Outlasts every scenario, so that no peer pays for a renewal. */
const LEASE_MS = 120_000;
/** redlock has no default lease. This one is from its README. */
const REDLOCK_LEASE_MS = 5_000;
const RELEASE_SCRIPT = 'if redis.call("get", KEYS[1]) == ARGV[1] then return redis.call("del", KEYS[1]) end return 0';

interface UniversalLock {
  acquire(): Promise<unknown>;
  release(handle: unknown): Promise<unknown>;
  using(routine: (signal: AbortSignal) => Promise<void>): Promise<unknown>;
}

interface Universal {
  IoredisAdapter: new (client: unknown) => unknown;
  createLock: (config: object) => UniversalLock;
}

function between<T>(acquire: () => Promise<T>, release: (handle: T) => Promise<unknown>): Guard {
  return async (section) => {
    const handle = await acquire();
    await section();
    await release(handle);
  };
}

function openRedlock(Implementation: typeof Redlock, setup: Setup): Library {
  const { retryMs = 10, size = 1 } = setup;
  const redlock = new Implementation(connect(setup));
  const settings = { retryCount: -1, retryDelay: retryMs, retryJitter: retryMs / 2 };
  return {
    guard(name) {
      const names = membersOf(name, size);
      return between(
        () => redlock.acquire(names, LEASE_MS, settings),
        (lock) => lock.release(),
      );
    },
    attend: (name, waitMs, section) =>
      redlock.using([name], REDLOCK_LEASE_MS, { retryCount: Math.ceil(waitMs / redlock.settings.retryDelay) }, section),
  };
}

/** Imports are dynamic, so that a worker loads only the library that it measures. */
export const LIBRARIES: Record<LibraryName, (setup: Setup) => Library | Promise<Library>> = {
  keyhold: async (setup) => (await import('./keyhold.js')).open(setup),
  '@keyhold/nestjs': async (setup) => (await import('./nestjs.js')).open(setup),
  '@keyhold/otel': async (setup) => (await import('./otel.js')).open(setup),
  redlock: async (setup) => openRedlock((await import('redlock')).default, setup),
  '@sesamecare-oss/redlock': async (setup) => openRedlock((await import('@sesamecare-oss/redlock')).Redlock, setup),

  async 'redis-semaphore'(setup) {
    const { Mutex, RedlockMutex, Semaphore } = await import('redis-semaphore');
    const nodes = connect(setup);
    const options = { lockTimeout: LEASE_MS, acquireTimeout: LEASE_MS, retryInterval: setup.retryMs };
    return {
      guard(name) {
        const lock =
          nodes.length > 1
            ? new RedlockMutex(nodes, name, options)
            : setup.kind === 'semaphore'
              ? new Semaphore(nodes[0], name, setup.size!, options)
              : new Mutex(nodes[0], name, options);
        return between(
          () => lock.acquire(),
          () => lock.release(),
        );
      },
      async attend(name, acquireTimeout, section) {
        const lost = new AbortController();
        const mutex = new Mutex(nodes[0], name, { acquireTimeout, onLockLost: lost.abort.bind(lost) });
        await mutex.acquire();
        await section(lost.signal);
        await mutex.release();
      },
    };
  },

  async 'redlock-universal'(setup) {
    const { createLock, IoredisAdapter } = (await import(setup.moduleUrl!)) as Universal;
    const adapter = new IoredisAdapter(connect(setup)[0]);
    const defaultRetryMs = 100;
    return {
      guard(key) {
        const settings = { ttl: LEASE_MS, retryAttempts: 1e6, retryDelay: setup.retryMs, performance: 'lean' };
        const lock = createLock({ adapter, key, ...settings });
        return between(
          () => lock.acquire(),
          (handle) => lock.release(handle),
        );
      },
      attend: (key, waitMs, section) =>
        createLock({ adapter, key, retryAttempts: Math.ceil(waitMs / defaultRetryMs) }).using(section),
    };
  },

  async 'node-redisson'({ ports, cluster, pipelining = false }) {
    const { Redisson } = await import('node-redisson');
    // It adds a listener for each waiter, and Node would warn each time there are eleven.
    EventEmitter.defaultMaxListeners = 0;
    const nodes = ports.map((port) => ({ host: HOST, port }));
    const options = { enableAutoPipelining: pipelining };
    const redisson = new Redisson({
      redis: cluster ? { clusters: nodes, options } : { options: { ...nodes[0], ...options } },
    });
    return {
      guard(name) {
        const lock = redisson.getLock(name);
        return between(
          () => lock.lock(LEASE_MS),
          () => lock.unlock(),
        );
      },
      async attend(name, waitMs, section) {
        const lock = redisson.getLock(name);
        if (!(await lock.tryLock(waitMs, true))) throw new Error(`${name} stayed busy`);
        await section();
        await lock.unlock();
      },
    };
  },

  'SET NX'(setup) {
    const [redis] = connect(setup);
    redis.defineCommand('release', { numberOfKeys: 1, lua: RELEASE_SCRIPT });
    const scripted = redis as unknown as { release(name: string, token: string): Promise<number> };
    return {
      guard: (name) => async (section) => {
        const token = randomUUID();
        while (!(await redis.set(name, token, 'PX', LEASE_MS, 'NX'))) await sleep(setup.retryMs);
        await section();
        await scripted.release(name, token);
      },
    };
  },

  PING(setup) {
    const [redis] = connect(setup);
    return { guard: () => (section) => redis.ping().then(section) };
  },

  'no lock': () => ({ guard: () => (section) => Promise.resolve(section()) }),
};
