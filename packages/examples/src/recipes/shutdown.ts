import { once } from 'node:events';
import type { Server } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { LockClient } from 'keyhold';

/** Keep `graceMs` below the time after which your platform sends SIGKILL. */
export function shutDownOnSigterm(server: Server, locks: LockClient, graceMs = 20_000): void {
  async function shutDown(): Promise<void> {
    const deadline = performance.now() + graceMs;
    // `close` ends only the connections that are idle now. A busy keep-alive one would use up the whole grace.
    server.prependListener('request', (_request, response) => response.setHeader('Connection', 'close'));
    server.keepAliveTimeout = 1;
    // Requests first: those in flight may have yet to take their locks.
    await Promise.race([once(server.close(), 'close'), sleep(graceMs, undefined, { ref: false })]);
    // Then other holders. Any that outlast the deadline have their signals aborted.
    await locks.close({ drainMs: Math.max(deadline - performance.now(), 0) });
    server.closeAllConnections();
  }
  process.once('SIGTERM', () => void shutDown());
}
