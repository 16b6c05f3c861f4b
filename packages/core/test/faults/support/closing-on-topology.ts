// One client holds a lock and another waits. On a message it closes both, and others that are still connecting.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { connectTo } from '@keyhold/testkit';
import { createLockClient } from 'keyhold';

const [address, name] = process.argv.slice(2);
const open = () => createLockClient({ redis: connectTo(JSON.parse(address!), { lazyConnect: true }) });

const [holder, waiter] = [open(), open()];
await holder.getLock(name!).lock();
const waiting = waiter
  .getLock(name!)
  .lock()
  .catch((error) => error.code);
await once(process, 'message');

const connecting = [0, 1, 2, 4, 8, 16, 32].map(async (delayMs) => {
  const client = open();
  const code = client
    .getLock(name!)
    .lock()
    .catch((error) => error.code);
  await sleep(delayMs);
  await client.close({ drainMs: 0 });
  return code;
});
await Promise.all([holder.close({ drainMs: 100 }), waiter.close({ drainMs: 100 })]);
process.send!(await Promise.all([waiting, ...connecting]));
