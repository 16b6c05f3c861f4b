import assert from 'node:assert';
import { assertClusterSettled, type ClusterNode, owns, replicasOf, slotOf, viewOf } from './cluster-view.js';
import { eventually } from './eventually.js';
import { HOST } from './ports.js';
import { setUp } from './scope.js';
import { type RedisServer, startRedis } from './server.js';
import {
  bringBack,
  createTopology,
  endpointOf,
  type Failover,
  type FailoverMode,
  running,
  SETTLE,
  type Topology,
} from './topology.js';

const SLOTS = 16_384;
const PRIMARIES = 3;

export interface ClusterOptions {
  /** Replicas for each primary. Default 0; `failover` needs 1. */
  replicas?: 0 | 1;
  /** How long a node must be silent to count as down. Default 1500. */
  nodeTimeoutMs?: number;
  /** Extra arguments for every server. */
  args?: string[];
}

export interface MigrateOptions {
  /** Default: the first other primary. */
  to?: RedisServer;
  /** Runs while the slot is half migrated. The migration is completed even if it throws. */
  during?: (move: Failover) => unknown;
  /** How many keys move before `during`. Default: half of them, rounded up. */
  keysBefore?: number;
}

export interface ClusterTopology extends Topology {
  /** The primary that serves a slot or key. */
  nodeFor(slotOrKey: number | string): Promise<RedisServer>;
  /** Moves a slot and its keys to another primary, and resolves once settled. */
  migrateSlot(slotOrKey: number | string, options?: MigrateOptions): Promise<Failover>;
  /** Replaces the primary of a slot or key and resolves once settled. A killed or paused one stays so until `revive`. */
  failover(slotOrKey: number | string, mode?: FailoverMode): Promise<Failover>;
  /** Resumes or restarts a server, and resolves once it has rejoined. */
  revive(server: RedisServer): Promise<void>;
  /** Resolves when all running nodes agree on a working layout, and their replicas acknowledge writes. */
  settled(): Promise<void>;
}

/** Three primaries that share the slots evenly. Takes a little over 2 s, for which Redis keeps a new primary down. */
export function startCluster({
  replicas = 0,
  nodeTimeoutMs = 1500,
  args,
}: ClusterOptions = {}): Promise<ClusterTopology> {
  return setUp(async (scope) => {
    const config = [
      'cluster-enabled yes',
      `cluster-node-timeout ${nodeTimeoutMs}`,
      'cluster-replica-validity-factor 0',
      // One shard's outage leaves the others serving.
      'cluster-require-full-coverage no',
    ];
    const servers = await Promise.all(
      Array.from({ length: PRIMARIES * (1 + replicas) }, () => scope.add(startRedis({ config, args }))),
    );
    await form(servers);
    const topology = createTopology(scope, {
      name: 'cluster',
      address: { kind: 'cluster', nodes: servers.map(endpointOf) },
      servers,
      primaries: async () => (await viewOf(servers)).filter(isPrimary).map(({ server }) => server),
    });
    return {
      ...topology,
      nodeFor: async (slotOrKey) => ownerOf(await viewOf(servers), slotOf(slotOrKey)).server,
      migrateSlot: (slotOrKey, options = {}) => migrate(servers, slotOf(slotOrKey), options),
      failover: (slotOrKey, mode = 'graceful') => failover(servers, slotOf(slotOrKey), mode),
      async revive(server) {
        await bringBack(server);
        await settled(servers);
      },
      settled: () => settled(servers),
    };
  });
}

function settled(servers: RedisServer[]): Promise<void> {
  return eventually(() => assertClusterSettled(servers), SETTLE);
}

function isPrimary({ slots }: ClusterNode): boolean {
  return slots.length > 0;
}

function ownerOf(nodes: ClusterNode[], slot: number): ClusterNode {
  const owner = nodes.find((node) => owns(node, slot));
  assert(owner, `No node serves slot ${slot}`);
  return owner;
}

async function form(servers: RedisServer[]): Promise<void> {
  for (const [i, { admin }] of servers.entries()) {
    await admin.call('CLUSTER', 'SET-CONFIG-EPOCH', i + 1);
    if (i >= PRIMARIES) continue;
    const first = Math.round((i * SLOTS) / PRIMARIES);
    const length = Math.round(((i + 1) * SLOTS) / PRIMARIES) - first;
    await admin.call('CLUSTER', ['ADDSLOTS', ...Array.from({ length }, (_, offset) => first + offset)]);
  }
  // Every pair meets directly, which is quicker than gossip.
  for (const [i, { admin }] of servers.entries()) {
    for (const { port } of servers.slice(0, i)) await admin.cluster('MEET', HOST, port);
  }
  for (const [i, replica] of servers.slice(PRIMARIES).entries()) {
    const primaryId = await servers[i]!.admin.cluster('MYID');
    await eventually(() => replica.admin.cluster('REPLICATE', primaryId), SETTLE);
  }
  await settled(servers);
}

async function migrate(
  servers: RedisServer[],
  slot: number,
  { to, during, keysBefore }: MigrateOptions,
): Promise<Failover> {
  const primaries = (await viewOf(servers)).filter(isPrimary);
  const source = ownerOf(primaries, slot);
  const target = primaries.find((node) => node !== source && (!to || node.server === to));
  assert(target, 'A slot can only move to another primary');
  const move = { from: source.server, to: target.server };

  async function moveKeys(count: number): Promise<boolean> {
    // As buffers, since a key need not be valid UTF-8.
    const keys = (await move.from.admin.callBuffer('CLUSTER', 'GETKEYSINSLOT', slot, count)) as Buffer[];
    if (keys.length > 0)
      await move.from.admin.call('MIGRATE', HOST, move.to.port, '', 0, 5000, 'REPLACE', 'KEYS', ...keys);
    return keys.length > 0;
  }

  await move.to.admin.cluster('SETSLOT', slot, 'IMPORTING', source.id);
  await move.from.admin.cluster('SETSLOT', slot, 'MIGRATING', target.id);
  try {
    await moveKeys(keysBefore ?? Math.ceil((await move.from.admin.cluster('COUNTKEYSINSLOT', slot)) / 2));
    await during?.(move);
  } finally {
    while (await moveKeys(1000));
    // The target first, so that the slot always has a node that claims it.
    for (const { admin } of running([...new Set([move.to, move.from, ...primaries.map(({ server }) => server)])])) {
      await admin.cluster('SETSLOT', slot, 'NODE', target.id);
    }
    // The target's claim only beats stale gossip if its epoch is the highest, which it may have misjudged.
    await eventually(async () => {
      await move.to.admin.cluster('BUMPEPOCH');
      await assertClusterSettled(servers);
    }, SETTLE);
  }
  return move;
}

async function failover(servers: RedisServer[], slot: number, mode: FailoverMode): Promise<Failover> {
  await settled(servers);
  const nodes = await viewOf(servers);
  const owner = ownerOf(nodes, slot);
  const [to] = replicasOf(nodes, owner);
  assert(to, `The primary of slot ${slot} has no running replica`);
  if (mode === 'kill') await owner.server.kill();
  else if (mode === 'pause') owner.server.pause();
  let askAt = 0;
  await eventually(async () => {
    if (ownerOf(await viewOf(servers, to), slot).server === to) return true;
    // Redis abandons a manual failover after 5 s, as when primaries withhold votes soon after the shard's last one.
    if (mode === 'graceful' && performance.now() >= askAt) {
      await to.admin.cluster('FAILOVER');
      askAt = performance.now() + 6000;
    }
    return false;
  }, SETTLE);
  await settled(servers);
  return { from: owner.server, to };
}
