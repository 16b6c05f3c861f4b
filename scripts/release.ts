// npm run release -- <version> [--publish]
// Gives every public package the version, then builds, checks and publishes them. Without --publish it does all of
// that in a throw-away clone, and stops short of the upload.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { packagesOf, publicPackagesOf, readManifest, run } from './workspace.js';

const UNRELEASED = /^## Unreleased$/m;

function setVersion(root: string, version: string): void {
  const published = new Set(publicPackagesOf(root).map(({ manifest }) => manifest.name));
  for (const { folder, manifest } of [{ folder: root, manifest: readManifest(root) }, ...packagesOf(root)]) {
    if (published.has(manifest.name)) manifest.version = version;
    for (const ranges of [manifest.dependencies, manifest.devDependencies, manifest.peerDependencies]) {
      for (const name of published) if (ranges?.[name]) ranges[name] = `^${version}`;
    }
    writeFileSync(join(folder, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
  }
  const changelog = join(root, 'CHANGELOG.md');
  writeFileSync(changelog, readFileSync(changelog, 'utf8').replace(UNRELEASED, `## ${version}`));
}

function release(root: string, version: string, publish: boolean): void {
  const step = (title: string, program: string, ...args: string[]) => {
    console.log(title);
    run(root, program, ...args);
  };
  setVersion(root, version);
  step('Updating the lockfile', 'npm', 'install');
  step('Building', 'npm', 'run', 'build');
  for (const check of ['lint', 'typecheck', 'test']) step(`Running ${check}`, 'npm', 'run', check);
  step('Committing', 'git', 'commit', '--all', '--message', `Release ${version}`);
  step('Checking the packages', 'npm', 'run', 'check:packages');
  step('Tagging', 'git', 'tag', `v${version}`);

  const flags = [
    '--access=public',
    `--tag=${version.includes('-') ? 'next' : 'latest'}`,
    `--dry-run=${String(!publish)}`,
  ];
  for (const { folder, manifest } of publicPackagesOf(root)) {
    step(
      `Publishing ${manifest.name}@${version}${publish ? '' : ' (dry run)'}`,
      'npm',
      'publish',
      '-w',
      folder,
      ...flags,
    );
  }
}

const { values, positionals } = parseArgs({ options: { publish: { type: 'boolean' } }, allowPositionals: true });
const version = positionals[0]?.trim().replace(/^v/i, '') ?? '';
const checkout = process.cwd();
if (!/^\d+\.\d+\.\d+(-[\w.]+)?$/.test(version)) throw new Error('Usage: npm run release -- <x.y.z> [--publish]');
if (run(checkout, 'git', 'status', '--porcelain')) throw new Error('Commit your changes first');
if (!UNRELEASED.test(readFileSync('CHANGELOG.md', 'utf8')))
  throw new Error('CHANGELOG.md needs an "## Unreleased" section');

if (values.publish) {
  release(checkout, version, true);
  console.log('Published. Now run: git push && git push --tags');
} else {
  const clone = mkdtempSync(join(tmpdir(), 'keyhold-release-'));
  try {
    run(checkout, 'git', 'clone', '.', clone);
    for (const key of ['user.name', 'user.email'])
      run(clone, 'git', 'config', key, run(checkout, 'git', 'config', key).trim());
    release(clone, version, false);
    console.log('The dry run passed. Add --publish to release.');
  } finally {
    rmSync(clone, { recursive: true, force: true });
  }
}
