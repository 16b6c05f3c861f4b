import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually, startRedis, startReplicated } from '@keyhold/testkit';
import { keyhold, keyholdJson } from './support.js';

jest.setTimeout(120_000);
let server;
afterEach(() => server?.stop());

async function problems(url, ...args) {
  const { code, json } = await keyholdJson(['doctor', '--redis', url, '--timeout', '20s', ...args]);
  return { code, found: json[0].findings.filter(({ status }) => status !== 'ok') };
}

test('an eviction policy fails, with its fix', async () => {
  server = await startRedis({ args: ['--maxmemory', '100mb', '--maxmemory-policy', 'volatile-lru'] });
  const { code, stdout } = await keyhold(['doctor', '--redis', server.url, '--timeout', '20s']);
  expect(stdout).toMatch(/fail +eviction +volatile-lru.*\n +Fix: CONFIG SET maxmemory-policy noeviction/);
  expect(code).toBe(1);
});

test('missing optional commands are warnings', async () => {
  server = await startRedis({ config: ['INFO', 'WAIT', 'CONFIG', 'SUBSCRIBE'].map((c) => `rename-command ${c} ""`) });
  const { code, found } = await problems(server.url);
  expect(found.map(({ check }) => check)).toEqual(['eviction', 'replicas', 'replicas', 'pub-sub']);
  expect(found[2].fix).toContain('rename-command');
  expect(code).toBe(0);
});

test('its fixes take a user with no rights to one that has every command of the scripts', async () => {
  server = await startRedis();
  await server.admin.acl('SETUSER', 'app', 'on', '>pw', 'resetchannels');
  const url = server.url.replace('//', '//app:pw@');
  const granted = [];
  for (let round = 0; ; round++) {
    const { code, found } = await problems(url, '--key-prefix', 'app:');
    await eventually(async () => (await server.admin.dbsize()) === 0);
    if (round === 0) expect(code).toBe(1);
    if (found.length === 0) break;
    expect(round).toBeLessThan(6);
    granted.push(...found.flatMap(({ fix }) => /ACL SETUSER <user> ([^,)]+)/.exec(fix)[1].split(' ')));
    await server.admin.acl('SETUSER', 'app', ...granted);
  }

  const folder = join(__dirname, '../../core/lua');
  const scripts = readdirSync(folder).map((file) => readFileSync(join(folder, file), 'utf8'));
  const used = [...scripts.join().matchAll(/\bcall\('(\w+)'/g)].map(([, command]) => `+${command}`);
  expect(used).toContain('+hset');
  expect(used.filter((command) => !granted.includes(command))).toEqual([]);
  const ran = await keyhold(['run', 'job', '--redis', url, '--key-prefix', 'app:', '--timeout', '20s', '--', 'true']);
  expect(ran).toEqual({ code: 0, stdout: '', stderr: '' });
});

test('a replica fails, and a primary is told of min-replicas-to-write', async () => {
  server = await startReplicated({ replicas: 1 });
  const replica = await problems(server.replicas[0].url);
  expect(replica.code).toBe(1);
  expect(replica.found[0]).toMatchObject({ status: 'fail', detail: 'this server is a replica' });
  const fixes = async () => (await problems(server.primary.url)).found.map(({ fix }) => fix);
  await eventually(async () => expect(await fixes()).toEqual([expect.stringContaining('min-replicas-to-write 1')]));
  await server.primary.admin.config('SET', 'min-replicas-to-write', '1');
  await eventually(async () => expect(await fixes()).toEqual([]));
});
