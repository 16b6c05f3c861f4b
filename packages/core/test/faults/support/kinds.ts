import {
  type BaseLockClient,
  type ClientOptions,
  createLockClient,
  createRedLockClient,
  type Lock,
  type LockClient,
  type RedisSource,
} from 'keyhold';

type Getter = (client: LockClient, name: string) => Lock;

export interface Kind {
  readonly kind: string;
  /** How many independent servers it runs on. */
  readonly nodes: number;
  connect(sources: RedisSource[], options?: ClientOptions): BaseLockClient;
  lockOf(client: BaseLockClient, name: string): Lock;
  /** A lock that excludes `lockOf`, and that it excludes. */
  rivalOf(client: BaseLockClient, name: string): Lock;
}

const define = (kind: string, lock: Getter, rival = lock): Kind => ({
  kind,
  nodes: 1,
  connect: ([redis], options) => createLockClient({ redis: redis!, ...options }),
  lockOf: (client, name) => lock(client as LockClient, name),
  rivalOf: (client, name) => rival(client as LockClient, name),
});

const reading: Getter = (client, name) => client.getReadWriteLock(name).readLock();
const writing: Getter = (client, name) => client.getReadWriteLock(name).writeLock();

export const PLAIN = define('plain', (client, name) => client.getLock(name));

/** The kinds that one Redis deployment can hold. */
export const KINDS = [
  PLAIN,
  define('fenced', (client, name) => client.getFencedLock(name)),
  define('fair', (client, name) => client.getFairLock(name)),
  define('read', reading, writing),
  define('write', writing, reading),
  define('semaphore', (client, name) => client.getSemaphore(name, 1)),
  define('multi', (client, name) => client.getMultiLock([name, `${name}:2`])),
];

export const ALL_KINDS: Kind[] = [
  ...KINDS,
  {
    ...PLAIN,
    kind: 'RedLock',
    nodes: 3,
    connect: (nodes, options) => createRedLockClient({ nodes, nodeTimeoutMs: options?.commandTimeoutMs, ...options }),
  },
];
