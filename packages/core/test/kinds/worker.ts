// A process for a test to kill. It starts the calls that it is sent, and reports each grant.
import { createLockClient, createRedLockClient } from 'keyhold';
import { KINDS } from './kinds.js';

const { calls, ...options } = JSON.parse(process.argv[2]);
const client = options.nodes ? createRedLockClient(options) : createLockClient(options);
const getters = {
  ...KINDS,
  multi: (_, names) => client.getMultiLock(names),
  pool: (_, name) => client.getSemaphore(name, 2),
};

for (const [kind, name, terms] of calls) {
  void getters[kind](client, name)
    .acquire({ waitMs: Infinity, ...terms })
    .then(() => process.send('held'));
}
