// From options and the environment to clients. No server is ever assumed.
import { readFileSync } from 'node:fs';
import { createSecureContext, type ConnectionOptions } from 'node:tls';
import { Cluster, Redis, type RedisOptions } from 'ioredis';
import { createLockClient, parseRedisUrl, type ClientOptions, type LockClient } from 'keyhold';
import { EXIT, Failure, messageOf } from './exit.js';

export interface GlobalOptions {
  redis?: string[];
  sentinel?: string;
  cluster?: boolean;
  keyPrefix?: string;
  tlsCa?: string;
  tlsCert?: string;
  tlsKey?: string;
  timeout: number;
  json?: boolean;
}

const usage = (message: string) => new Failure(EXIT.usage, message);
const fromEnvironment = (name: string) => (process.env[name]?.trim() ? process.env[name] : undefined);

/** A client that has not connected yet, and that gives up at the first failure. */
export function createRedis(options: GlobalOptions): Redis | Cluster {
  const urls = readUrls(options);
  const [first] = urls;
  const tls = readTls(first.tls as ConnectionOptions | undefined, options);
  const settings = {
    username: first.username,
    password: first.password ?? fromEnvironment('REDIS_PASSWORD'),
    family: first.family,
    tls,
    protocol: 2,
    enableReadyCheck: false,
    connectTimeout: options.timeout,
    commandTimeout: options.timeout,
    disconnectTimeout: 0,
  } as const;
  const nodes = urls.map(({ host, port }) => ({ host, port }));

  if (options.cluster) {
    if (first.db) throw usage('a cluster has only database 0');
    return new Cluster(nodes, {
      redisOptions: settings,
      lazyConnect: true,
      enableReadyCheck: false,
      clusterRetryStrategy: null,
      slotsRefreshTimeout: options.timeout,
    });
  }
  const direct = { ...settings, db: first.db, lazyConnect: true, retryStrategy: () => null };
  if (options.sentinel === undefined) return new Redis({ ...direct, ...nodes[0] });

  // Each server has a certificate for its own host, not for the first sentinel's.
  const tlsPerHost = tls && { ...tls, servername: undefined };
  return new Redis({
    ...direct,
    name: options.sentinel,
    sentinels: nodes,
    sentinelUsername: fromEnvironment('REDIS_SENTINEL_USERNAME'),
    sentinelPassword: fromEnvironment('REDIS_SENTINEL_PASSWORD'),
    sentinelCommandTimeout: options.timeout,
    sentinelRetryStrategy: () => null,
    tls: tlsPerHost,
    sentinelTLS: tlsPerHost,
    enableTLSForSentinelMode: tls !== undefined,
  });
}

export function createLocks(options: GlobalOptions, more: ClientOptions = {}): LockClient {
  const { keyPrefix, timeout: commandTimeoutMs } = options;
  return createLockClient({ redis: createRedis(options), keyPrefix, commandTimeoutMs, ...more });
}

function readUrls({ redis, cluster, sentinel }: GlobalOptions): [RedisOptions, ...RedisOptions[]] {
  const given = redis ?? [fromEnvironment('REDIS_URL') ?? []].flat();
  const [first, ...others] = given
    .flatMap((text) => text.trim().split(/[\s,]+(?=rediss?:\/\/)/i))
    .map((url) => parseRedisUrl(url, redis ? '--redis' : 'REDIS_URL'));
  if (!first) throw usage('no server given: pass --redis redis://host:port, or set REDIS_URL');
  if (others.length > 0 && !cluster && sentinel === undefined) {
    throw usage('several URLs need --cluster or --sentinel <name>');
  }
  if (others.some(({ tls, password = first.password }) => !tls !== !first.tls || password !== first.password)) {
    throw usage('the URLs must agree on TLS and on the password, which is read from the first');
  }
  return [first, ...others];
}

function readTls(
  tls: ConnectionOptions | undefined,
  { tlsCa, tlsCert, tlsKey }: GlobalOptions,
): ConnectionOptions | undefined {
  if (!tlsCa && !tlsCert && !tlsKey) return tls;
  if (!tls) throw usage('the --tls options need a rediss:// URL');
  if (!tlsCert !== !tlsKey) throw usage('--tls-cert and --tls-key go together');
  try {
    const [ca, cert, key] = [tlsCa, tlsCert, tlsKey].map((file) => (file ? readFileSync(file, 'utf8') : undefined));
    // Finds a bad certificate or key now, rather than while connecting.
    createSecureContext({ ca, cert, key });
    return { ...tls, ca, cert, key };
  } catch (error) {
    throw usage(`cannot use the TLS files: ${messageOf(error)}`);
  }
}
