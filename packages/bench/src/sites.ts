import { type RedisServer, startCluster, startProxy, startRedis, startReplicated } from '@keyhold/testkit';
import { type Endpoints, times } from './worker/setup.js';

/** The servers that a contender talks to. */
export interface Site {
  endpoints: Endpoints;
  primaries: readonly RedisServer[];
  /** Applied once the clients are connected. */
  fault?(): unknown;
  stop(): Promise<unknown>;
}

function siteOf(primaries: readonly RedisServer[], rest: Partial<Site> = {}): Site {
  return {
    endpoints: { ports: primaries.map(({ port }) => port) },
    primaries,
    stop: () => Promise.all(primaries.map((server) => server.stop())),
    ...rest,
  };
}

async function fiveNodes(fault?: (server: RedisServer) => unknown): Promise<Site> {
  const servers = await Promise.all(times(5, () => startRedis()));
  return siteOf(servers, { fault: () => Promise.all(servers.slice(0, 2).map((server) => fault?.(server))) });
}

const SITES = {
  loopback: async () => siteOf([await startRedis()]),
  async delayed() {
    const server = await startRedis();
    const proxy = await startProxy(server.port);
    proxy.delay(1);
    return siteOf([server], { endpoints: { ports: [proxy.port] }, stop: () => proxy.stop().then(() => server.stop()) });
  },
  async replicated() {
    const topology = await startReplicated();
    return siteOf([topology.primary], { stop: () => topology.stop() });
  },
  async cluster() {
    const topology = await startCluster({ replicas: 0, nodeTimeoutMs: 15_000 });
    const site = siteOf(await topology.primaries(), { stop: () => topology.stop() });
    return { ...site, endpoints: { ...site.endpoints, cluster: true } };
  },
  fiveNodes: () => fiveNodes(),
  twoDead: () => fiveNodes((server) => server.kill()),
  twoSilent: () =>
    fiveNodes((server) => {
      server.pause();
    }),
};

export type SiteName = keyof typeof SITES;

/** The sites of one scenario, each started on first use. */
export class Sites {
  readonly #started = new Map<SiteName, Site>();

  /** Gives the site with no keys in it. */
  async empty(name: SiteName): Promise<Site> {
    const site = this.#started.get(name) ?? (await SITES[name]());
    this.#started.set(name, site);
    await Promise.all(site.primaries.filter(({ state }) => state === 'running').map(({ admin }) => admin.flushall()));
    return site;
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#started.values()].map((site) => site.stop()));
  }
}
