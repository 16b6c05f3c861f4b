import assert from 'node:assert';
import type { RedisServer } from './server.js';

/** Throws unless every one of `replicas` is linked up and `primary` gets that many acknowledgements of a write. */
export async function assertReplicating(
  primary: RedisServer,
  replicas: readonly RedisServer[],
  probeKey = 'testkit:probe',
): Promise<void> {
  if (replicas.length === 0) return;
  const { master_replid: history } = await primary.info('replication');
  for (const replica of replicas) {
    const info = await replica.info('replication');
    assert(
      info.master_link_status === 'up' && info.master_replid === history,
      `${replica.port} does not follow ${primary.port}`,
    );
  }
  // One transaction, so that no client ever sees the key.
  await primary.admin.multi().set(probeKey, '').del(probeKey).exec();
  const acks = await primary.admin.wait(replicas.length, 200);
  assert(acks >= replicas.length, `${acks} of ${replicas.length} replicas acknowledge ${primary.port}`);
}
