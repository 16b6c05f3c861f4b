import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually, spawnWorker, startSingle } from '@keyhold/testkit';

let topology;
afterEach(() => topology?.stop());

test('pauses, resumes, restarts empty on the same port, and cleans up', async () => {
  topology = await startSingle();
  const { server } = topology;
  const { port, pid, admin } = server;
  const [, dir] = await admin.config('GET', 'dir');
  await admin.set('a', 1);
  await admin.save();

  server.pause();
  const reply = admin.get('a');
  expect(await Promise.race([reply, sleep(50, 'silent')])).toBe('silent');
  server.resume();
  expect(await reply).toBe('1');

  await server.kill();
  await expect(admin.ping()).rejects.toThrow('closed');
  await server.restart();
  expect(server.port).toBe(port);
  expect(server.pid).not.toBe(pid);
  expect(await admin.get('a')).toBeNull();

  server.pause();
  await server.stop();
  expect(existsSync(dir)).toBe(false);
});

test('counts commands', async () => {
  topology = await startSingle();
  await topology.server.resetCommandCounts();
  await topology.server.admin.get('a');
  expect(await topology.server.commandCounts()).toEqual({ get: 1 });
});

test('serves TLS with a password and without INFO', async () => {
  topology = await startSingle({ tls: true, password: 'p@ss', args: ['--rename-command', 'INFO', ''] });
  expect(await topology.connect({ enableReadyCheck: false }).ping()).toBe('PONG');
});

test('reports why a server did not start', async () => {
  await expect(startSingle({ args: ['--no-such-option', '1'] })).rejects.toThrow('no-such-option');
});

test('a worker connects by address and answers in order', async () => {
  topology = await startSingle();
  const worker = spawnWorker(join(__dirname, 'fixtures/echo.ts'), [JSON.stringify(topology.address)]);
  worker.send('a');
  worker.send('b');
  expect([await worker.next(), await worker.next()]).toEqual(['a', 'b']);
  worker.pause();
  expect(await worker.kill()).toEqual({ code: null, signal: 'SIGKILL' });
  await expect(worker.next()).rejects.toThrow('SIGKILL');
});

test('a paused server and its files go when their parent is killed', async () => {
  const parent = spawnWorker(join(__dirname, 'fixtures/parent.ts'));
  const { port, dir } = await parent.next();
  await parent.kill();
  await eventually(async () => {
    const listener = createServer().listen(port, '127.0.0.1');
    await once(listener, 'listening');
    listener.close();
  });
  await eventually(() => !existsSync(dir));
});

test('eventually gives the result, or the last failure', async () => {
  let calls = 0;
  expect(await eventually(() => ++calls === 3 && 'done')).toBe('done');
  await expect(eventually(() => false, { timeoutMs: 20 })).rejects.toThrow('Still false');
  await expect(eventually(() => Promise.reject(new Error('why')), { timeoutMs: 20 })).rejects.toThrow('why');
});
