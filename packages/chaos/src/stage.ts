import { startCluster, startSentinel, startSingle, type Topology } from '@keyhold/testkit';
import type { Faults, ServerScene } from './faults/scene.js';
import { clusterFaults, independentFaults, sentinelFaults } from './faults/servers.js';

/** Long enough that a busy machine does not cause failovers of its own. */
const DOWN_AFTER_MS = 2000;

/** The servers of one round, and what can happen to them. */
export interface Stage {
  /** One deployment, or RedLock's nodes. */
  deployments: Topology[];
  faults: Faults<ServerScene>;
}

async function startIndependent(count: number, mostDown: number): Promise<Stage> {
  const deployments = await Promise.all(Array.from({ length: count }, () => startSingle()));
  return {
    deployments,
    faults: independentFaults(
      deployments.map(({ server }) => server),
      mostDown,
    ),
  };
}

export const STAGES = {
  single: () => startIndependent(1, 1),
  async sentinel() {
    const sentinel = await startSentinel({ downAfterMs: DOWN_AFTER_MS });
    return { deployments: [sentinel], faults: sentinelFaults(sentinel) };
  },
  async cluster() {
    const cluster = await startCluster({ replicas: 1, nodeTimeoutMs: DOWN_AFTER_MS });
    return { deployments: [cluster], faults: clusterFaults(cluster) };
  },
  redlock: () => startIndependent(5, 2),
} satisfies Record<string, () => Promise<Stage>>;

export type TopologyName = keyof typeof STAGES;
