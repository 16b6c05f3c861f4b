import { Cluster, type ClusterOptions, Redis, type RedisOptions } from 'ioredis';

export interface Endpoint {
  host: string;
  port: number;
}

type NatMap = Record<string, Endpoint>;

/** How to reach a topology. It survives JSON, so it can be handed to a child process. */
export type Address =
  | ({ kind: 'single'; password?: string; ca?: string } & Endpoint)
  | { kind: 'sentinel'; name: string; sentinels: Endpoint[]; natMap?: NatMap }
  | { kind: 'cluster'; nodes: Endpoint[]; natMap?: NatMap };

export type Client = Redis | Cluster;

/** ioredis options for any topology. `cluster` holds those that only a Cluster has, and others ignore it. */
export type ConnectOptions = Omit<RedisOptions, 'replyMapping'> & { cluster?: Omit<ClusterOptions, 'redisOptions'> };

/** The options that a Cluster reads from its own level rather than from `redisOptions`. */
const CLUSTER_LEVEL = new Set([
  'keyPrefix',
  'lazyConnect',
  'enableOfflineQueue',
  'enableReadyCheck',
  'enableAutoPipelining',
]);

/** A new client with ioredis's defaults and a silent `error` listener. The caller disconnects it. */
export function connectTo(address: Address, options: ConnectOptions = {}): Client {
  const client = createClient(address, options);
  client.on('error', () => undefined);
  return client;
}

function createClient(address: Address, { cluster, ...options }: ConnectOptions): Client {
  switch (address.kind) {
    case 'single': {
      const { host, port, password, ca } = address;
      return new Redis({ host, port, password, ...(ca ? { tls: { ca } } : {}), ...options });
    }
    case 'sentinel': {
      // ioredis adds to the list of sentinels that it is given.
      const { name, sentinels, natMap } = address;
      return new Redis({ name, sentinels: [...sentinels], natMap, ...options });
    }
    case 'cluster': {
      const entries = Object.entries(options);
      return new Cluster(address.nodes, {
        natMap: address.natMap,
        ...Object.fromEntries(entries.filter(([name]) => CLUSTER_LEVEL.has(name))),
        redisOptions: Object.fromEntries(entries.filter(([name]) => !CLUSTER_LEVEL.has(name))),
        ...cluster,
      });
    }
  }
}
