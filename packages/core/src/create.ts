import { checkInteger, toSettings, typeOf, type ClientOptions } from './base/options.js';
import { BaseLockClient, LockClient } from './client.js';
import { Quorum } from './protocols/quorum.js';
import { RedisBackend } from './protocols/redis-backend.js';
import { addressOf, toTemplate, type RedisSource } from './redis/source.js';
import { Store } from './redis/store.js';

/** Options of {@link createLockClient}. */
export interface LockClientOptions extends ClientOptions {
  /** A URL, or an ioredis client. keyhold copies the client's settings, and opens connections of its own. */
  redis: RedisSource;
}

/** Options of {@link createRedLockClient}. */
export interface RedLockClientOptions extends ClientOptions {
  /** Independent primaries, usually five. */
  nodes: readonly RedisSource[];
  /** How long one round waits for a node that could change its outcome. Default: a sixth of `commandTimeoutMs`. */
  nodeTimeoutMs?: number;
}

/** Plain locks and multi-locks, each held on a majority of independent servers. */
export type RedLockClient = BaseLockClient;

const MAX_NODES = 99;

/** Makes a client for one Redis deployment: a single server, Sentinel or Cluster. It connects on first use. */
export function createLockClient(options: LockClientOptions): LockClient {
  const settings = toSettings(options, 'redis');
  const template = toTemplate(options.redis, 'redis');
  return new LockClient(settings, (degraded) => new RedisBackend(new Store(template, settings, degraded)));
}

/** Makes a client that runs the RedLock algorithm, and so works while a majority of its nodes does. */
export function createRedLockClient(options: RedLockClientOptions): RedLockClient {
  const settings = toSettings(options, 'nodes', 'nodeTimeoutMs');
  const { nodes, nodeTimeoutMs = Math.ceil(settings.commandTimeoutMs / 6) } = options;
  checkInteger('nodeTimeoutMs', nodeTimeoutMs, 1, settings.commandTimeoutMs);
  if (!Array.isArray(nodes))
    throw new TypeError(`nodes must be an array of URLs or ioredis clients; got ${typeOf(nodes)}`);
  if (nodes.length === 0 || nodes.length > MAX_NODES) {
    throw new RangeError(`nodes must list from 1 to ${MAX_NODES} servers; got ${nodes.length}`);
  }

  const templates = nodes.map((node, i) => toTemplate(node, `nodes[${i}]`));
  const addresses = templates.map(addressOf);
  for (const [i, address] of addresses.entries()) {
    const first = addresses.indexOf(address);
    if (first < i) throw new RangeError(`nodes[${first}] and nodes[${i}] are the same server, which would vote twice`);
  }
  return new BaseLockClient(settings, (degraded) => {
    const stores = templates.map((template) => new Store(template, settings, degraded));
    return new Quorum(stores, nodeTimeoutMs, settings);
  });
}
