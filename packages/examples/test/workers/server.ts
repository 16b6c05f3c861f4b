// A server whose requests report each step to the test, and go on when it answers.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createLockClient } from 'keyhold';
import { shutDownOnSigterm } from '../../src/recipes/shutdown.js';

const [url, graceMs] = process.argv.slice(2);
const locks = createLockClient({ redis: url });

async function step(name, signal?) {
  process.send(name);
  await once(process, 'message', { signal });
}

const server = createServer(async (_request, response) => {
  await step('received');
  await locks
    .getLock('work')
    .withLock(({ signal }) => step('holding', signal))
    .then(
      () => response.end('done'),
      (error) => process.send(error.cause.code),
    );
});
// As is usual behind a load balancer.
server.keepAliveTimeout = 65_000;
shutDownOnSigterm(server, locks, Number(graceMs));
process.once('SIGTERM', () => process.send('stopping'));
server.listen(0, '127.0.0.1', () => process.send(server.address().port));
