import assert from 'node:assert';
import calculateSlot from 'cluster-key-slot';
import { assertReplicating } from './replication.js';
import type { RedisServer } from './server.js';
import { running } from './topology.js';

/** One line of CLUSTER NODES. */
export interface ClusterNode {
  id: string;
  server: RedisServer;
  flags: string[];
  primaryId: string;
  slots: [first: number, last: number][];
}

export function slotOf(slotOrKey: number | string): number {
  return typeof slotOrKey === 'number' ? slotOrKey : calculateSlot(slotOrKey);
}

export function owns({ slots }: ClusterNode, slot: number): boolean {
  return slots.some(([first, last]) => first <= slot && slot <= last);
}

/** The cluster as `observer` sees it, in the order of `servers`. Throws if it has not met them all. */
export async function viewOf(servers: readonly RedisServer[], observer = running(servers)[0]!): Promise<ClusterNode[]> {
  const lines = ((await observer.admin.cluster('NODES')) as string).split('\n');
  return servers.map((server) => {
    const line = lines.find((text) => text.includes(`:${server.port}@`) && !text.includes('handshake'));
    assert(line, `${observer.port} has not met ${server.port}`);
    const [id, , flags, primaryId, , , , , ...ranges] = line.trim().split(' ');
    const slots = ranges
      .filter((range) => !range.startsWith('['))
      .map((range): [number, number] => [parseInt(range), Number(range.split('-').at(-1))]);
    return { id: id!, server, flags: flags!.split(','), primaryId: primaryId!, slots };
  });
}

/** Throws unless all running nodes agree on a working layout, and all running replicas acknowledge writes. */
export async function assertClusterSettled(servers: readonly RedisServer[]): Promise<void> {
  const layoutOf = (view: ClusterNode[]) =>
    JSON.stringify(view.map(({ server, primaryId, slots }) => [server.state === 'running' && primaryId, slots]));
  const nodes = await viewOf(servers);
  for (const observer of running(servers)) {
    assert(
      (await observer.admin.cluster('INFO')).includes('cluster_state:ok'),
      `${observer.port} sees the cluster down`,
    );
    const view = await viewOf(servers, observer);
    assert(layoutOf(view) === layoutOf(nodes), `${observer.port} sees another layout`);
    for (const { server, flags } of view) {
      assert(
        server.state !== 'running' || !flags.some((flag) => flag.startsWith('fail')),
        `${server.port} is marked as failing`,
      );
    }
  }
  for (const node of nodes.filter(({ slots }) => slots.length > 0)) {
    assert(node.server.state === 'running', `The primary ${node.server.port} is ${node.server.state}`);
    await assertReplicating(node.server, replicasOf(nodes, node), probeKeyFor(node));
  }
}

/** The running replicas of `primary`. */
export function replicasOf(nodes: ClusterNode[], primary: ClusterNode): RedisServer[] {
  return running(nodes.filter(({ primaryId }) => primaryId === primary.id).map(({ server }) => server));
}

function probeKeyFor(node: ClusterNode): string {
  for (let i = 0; ; i++) if (owns(node, slotOf(`testkit:probe:${i}`))) return `testkit:probe:${i}`;
}
