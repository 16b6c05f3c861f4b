// A Node process of the mixed fleet. For each sale that it is sent, it answers with what each of its buyers sold.
import { setTimeout as sleep } from 'node:timers/promises';
import { connectTo } from '@keyhold/testkit';
import { createLockClient } from 'keyhold';
import { NodeSide } from './node-side.js';

const redis = connectTo(JSON.parse(process.argv[2]));
const node = new NodeSide(createLockClient({ redis, commandTimeoutMs: 10_000 }));

async function sell({ kind, name, waitMs, sale }) {
  await node.countDown(sale.gate);
  await node.pass(sale.gate, Infinity);
  let sold = 0;
  for (let order = 0; order < sale.orders; order++) {
    await node.lock(kind, name).withLock(
      async () => {
        const left = Number(await redis.get(sale.stock));
        await sleep(1);
        if (left <= 0) return;
        await redis.set(sale.stock, left - 1);
        sold++;
      },
      { waitMs },
    );
  }
  return sold;
}

process.on('message', async (request) => {
  process.send(await Promise.all(Array.from({ length: request.sale.buyers }, () => sell(request))));
});
