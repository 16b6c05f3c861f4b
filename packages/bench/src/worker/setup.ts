import { Cluster, Redis } from 'ioredis';

export const HOST = '127.0.0.1';

export type Form = 'tryLock' | 'withLock' | 'acquire' | 'nested' | 'fenced';
export type Kind = 'plain' | 'fair' | 'read-write' | 'multi' | 'semaphore' | 'latch' | 'several';
export type LibraryName =
  | 'keyhold'
  | '@keyhold/nestjs'
  | '@keyhold/otel'
  | 'redis-semaphore'
  | 'redlock'
  | '@sesamecare-oss/redlock'
  | 'redlock-universal'
  | 'node-redisson'
  | 'SET NX'
  | 'PING'
  | 'no lock';

/** Which library a worker uses, and how. */
export interface Usage {
  library: LibraryName;
  form?: Form;
  kind?: Kind;
  /** Names in a multi-lock, permits of a semaphore, or a latch's count. */
  size?: number;
  pipelining?: boolean;
  retryMs?: number;
}

/** Several ports that are not a cluster are independent RedLock nodes. */
export interface Endpoints {
  ports: number[];
  cluster?: boolean;
}

export interface Setup extends Usage, Endpoints {
  /** Where to import a library from that is installed outside the repository. */
  moduleUrl?: string;
}

/** Runs `section` under one lock, however long that takes. */
export type Guard = (section: () => unknown) => Promise<unknown>;

export interface Library {
  /** The library at its fastest. Each task has a guard of its own. */
  guard(name: string, reads?: boolean): Guard;
  /** Its self-renewing form with default settings. Rejects if it does not get the lock in about `waitMs`. */
  attend?(name: string, waitMs: number, section: (lost?: AbortSignal) => Promise<void>): Promise<unknown>;
}

/** One client for a server or a cluster, or one for each RedLock node. */
export function connect({ ports, cluster, pipelining = false }: Endpoints & Pick<Usage, 'pipelining'>) {
  const options = { enableAutoPipelining: pipelining };
  const nodes = ports.map((port) => ({ host: HOST, port }));
  const clients = cluster ? [new Cluster(nodes, options)] : nodes.map((node) => new Redis({ ...node, ...options }));
  for (const client of clients) client.on('error', () => undefined);
  return clients as [Redis, ...Redis[]];
}

export function times<T>(length: number, make: (index: number) => T): T[] {
  return Array.from({ length }, (_, index) => make(index));
}

export function membersOf(name: string, size: number): string[] {
  return times(size, (i) => `${name}:${i}`);
}

/** Milliseconds on a clock that all processes share. */
export function sharedNow(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}
