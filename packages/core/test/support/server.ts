import { startProxy, startRedis } from '@keyhold/testkit';
import { createLockClient } from 'keyhold';

/** One server for a file. Each test gets it empty, with a new proxy, and its clients are closed afterwards. */
export function useServer(options = {}) {
  const clients = [];
  const fixture = {
    server: undefined,
    proxy: undefined,
    /** By default it connects directly. */
    client(clientOptions = {}) {
      clients.push(createLockClient({ redis: fixture.server.url, commandTimeoutMs: 10_000, ...clientOptions }));
      return clients.at(-1);
    },
    proxiedClient: (clientOptions = {}) => fixture.client({ redis: fixture.proxy.url, ...clientOptions }),
  };
  beforeAll(async () => (fixture.server = await startRedis(options)));
  beforeEach(async () => (fixture.proxy = await startProxy(fixture.server.port)));
  afterEach(async () => {
    await Promise.all(clients.splice(0).map((client) => client.close({ drainMs: 0 })));
    await fixture.proxy.stop();
    await fixture.server.admin.flushall();
  });
  afterAll(() => fixture.server.stop());
  return fixture;
}

/** The names of the operations in each script call that a proxy recorded. */
export const scriptCalls = (commands) =>
  commands
    .filter(([name]) => name.startsWith('eval'))
    .map(([, , keyCount, ...rest]) => {
      const first = rest[Number(keyCount)];
      if (!first.startsWith('[')) return [first];
      // An entry that is not an array repeats the operation before it.
      let operation;
      return JSON.parse(first).map((entry) => (operation = Array.isArray(entry) ? entry[0] : operation));
    });
