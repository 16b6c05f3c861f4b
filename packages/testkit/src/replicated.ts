import { eventually } from './eventually.js';
import { HOST } from './ports.js';
import { startProxy, type TcpProxy } from './proxy.js';
import { assertReplicating } from './replication.js';
import { setUp } from './scope.js';
import { type RedisServer, startRedis } from './server.js';
import { createTopology, endpointOf, running, SETTLE, type Topology } from './topology.js';

export interface ReplicatedOptions {
  /** Default 1. */
  replicas?: number;
  /** Replicate through one proxy per replica: see `links`. */
  proxyLinks?: boolean;
  /** Extra arguments for every server. */
  args?: string[];
}

export interface ReplicatedTopology extends Topology {
  readonly primary: RedisServer;
  readonly replicas: readonly RedisServer[];
  /** With `proxyLinks`, `links[i]` lies between `replicas[i]` and the primary. */
  readonly links: readonly TcpProxy[];
  /** Resolves when every running replica is online and acknowledges WAIT. */
  settled(): Promise<void>;
}

/** A primary with replicas and no automatic failover. Resolves once it has settled. */
export function startReplicated({
  replicas: length = 1,
  proxyLinks,
  args,
}: ReplicatedOptions = {}): Promise<ReplicatedTopology> {
  return setUp(async (scope) => {
    const primary = await scope.add(startRedis({ args }));
    const links = proxyLinks
      ? await Promise.all(Array.from({ length }, () => scope.add(startProxy(primary.port))))
      : [];
    const replicas = await Promise.all(
      Array.from({ length }, (_, i) =>
        scope.add(startRedis({ args, config: [`replicaof ${HOST} ${(links[i] ?? primary).port}`] })),
      ),
    );
    const settled = () => eventually(() => assertReplicating(primary, running(replicas)), SETTLE);
    await settled();
    const topology = createTopology(scope, {
      name: 'replicated',
      address: { kind: 'single', ...endpointOf(primary) },
      servers: [primary, ...replicas],
      primaries: () => Promise.resolve([primary]),
    });
    return { ...topology, primary, replicas, links, settled };
  });
}
