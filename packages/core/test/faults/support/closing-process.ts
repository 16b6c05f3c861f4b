// For every kind, one client holds and another waits. On a message it closes them all, and does nothing more.
import { once } from 'node:events';
import { ALL_KINDS } from './kinds.js';

const [prefix, ...urls] = process.argv.slice(2);
const told = once(process, 'message');

const codes = ALL_KINDS.map(async ({ kind, connect, lockOf, rivalOf }) => {
  const [holder, waiter] = [connect(urls), connect(urls)];
  await lockOf(holder, prefix + kind).lock();
  const code = rivalOf(waiter, prefix + kind)
    .lock()
    .catch((error) => error.code);
  await told;
  await Promise.all([holder.close({ drainMs: 100 }), waiter.close()]);
  return code;
});
process.send!(await Promise.all(codes));
