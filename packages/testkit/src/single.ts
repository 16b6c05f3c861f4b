import { setUp } from './scope.js';
import { type RedisServer, type RedisServerOptions, startRedis } from './server.js';
import { createTopology, endpointOf, type Topology } from './topology.js';

export interface SingleTopology extends Topology {
  readonly server: RedisServer;
}

/** One server, as a topology. */
export function startSingle(options: RedisServerOptions = {}): Promise<SingleTopology> {
  return setUp(async (scope) => {
    const server = await scope.add(startRedis(options));
    const topology = createTopology(scope, {
      name: 'single',
      address: { kind: 'single', ...endpointOf(server), password: options.password, ca: server.ca },
      servers: [server],
      primaries: () => Promise.resolve([server]),
    });
    return { ...topology, server };
  });
}
