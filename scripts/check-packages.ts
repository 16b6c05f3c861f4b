// Checks the packages as users get them: packed, installed outside the checkout, and used on a real Redis.
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { startBasicRedis } from '@keyhold/testkit';
import { publicPackagesOf, run, type Package } from './workspace.js';

const root = process.cwd();
const scratch = mkdtempSync(join(tmpdir(), 'keyhold-packages-'));
const redis = await startBasicRedis();

function pack({ folder, manifest }: Package): string {
  run(folder, 'npm', 'pack', '--pack-destination', scratch);
  const tarball = join(scratch, `${manifest.name.replace('@', '').replace('/', '-')}-${manifest.version}.tgz`);
  run(root, 'npx', 'publint', 'run', tarball, '--strict');
  if (manifest.exports) run(root, 'npx', 'attw', tarball);
  console.log(`${manifest.name}: packed, and clean for publint${manifest.exports ? ' and attw' : ''}`);
  return tarball;
}

/** Compiles each program against the installed types, as ESM and as CommonJS, and runs both. */
function consume(name: string, specs: string[], programs: string[]): string {
  const app = join(scratch, name);
  mkdirSync(app);
  writeFileSync(join(app, 'package.json'), '{ "private": true }');
  run(app, 'npm', 'install', ...specs, 'typescript@5', '@types/node@20');
  const files = programs.flatMap((program) =>
    ['mts', 'cts'].map((extension) => {
      cpSync(join(root, 'scripts/consumer', `${program}.ts`), join(app, `${program}.${extension}`));
      return `${program}.${extension}`;
    }),
  );
  run(
    app,
    'npx',
    'tsc',
    '--strict',
    '--module',
    'nodenext',
    '--target',
    'es2022',
    '--experimentalDecorators',
    ...files,
  );
  for (const file of files) run(app, 'node', file.replace(/ts$/, 'js'), redis.url);
  console.log(`${name}: ${programs.join(' and ')} ran from ESM, CommonJS and TypeScript`);
  return app;
}

try {
  const app = consume(
    'tarballs',
    [...publicPackagesOf(root).map(pack), 'ioredis@6', '@nestjs/core@11'],
    ['lock', 'add-ons'],
  );
  const listed = run(
    app,
    'npx',
    'keyhold',
    'run',
    'installed',
    '--redis',
    redis.url,
    '--',
    'npx',
    'keyhold',
    'list',
    '--redis',
    redis.url,
  );
  if (!listed.includes('installed')) throw new Error(`The command line did not list its own lock:\n${listed}`);
  console.log('tarballs: the command line ran');
  consume('git', [`git+${pathToFileURL(root).href}`, 'ioredis@5'], ['lock']);
} finally {
  await redis.stop();
  rmSync(scratch, { recursive: true, force: true });
}
