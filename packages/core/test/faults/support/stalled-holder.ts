// Holds a lock of every kind until told to finish, then reports what each holder saw.
import { once } from 'node:events';
import { ALL_KINDS } from './kinds.js';

const LEASE_MS = 1500;
const [prefix, ...urls] = process.argv.slice(2);

const finished = (async () => {
  const [order] = await once(process, 'message');
  if (order === 'block') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2 * LEASE_MS);
})();

let holding = 0;
const reports = ALL_KINDS.map(async ({ kind, connect, lockOf }) => {
  await using client = connect(urls, { watchdogTimeoutMs: LEASE_MS });
  const lock = lockOf(client, prefix + kind);
  const event = once(client, 'lost').then(() => true);
  let seen = {};
  const { code, value } = await lock
    .withLock(async ({ signal }) => {
      if (++holding === ALL_KINDS.length) process.send!('holding');
      await finished;
      seen = { held: lock.isHeldByCurrentContext(), reason: signal.reason?.code };
      return 'done';
    })
    .catch((error) => error);
  return { kind, ...seen, event: await event, code, value };
});
process.send!(await Promise.all(reports));
