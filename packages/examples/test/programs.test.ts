import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';

/** Rejects unless the program exits with 0. */
const run = (folder) =>
  promisify(execFile)(process.execPath, ['--import', 'tsx', join(__dirname, '../src', folder, 'main.ts')]);

test('the demo oversells without the lock, is exact with it, and survives a killed holder', async () => {
  const { stdout } = await run('demo');
  expect(stdout).toMatch(/Oversold by [1-9].*Sold 100, .* says 0 left.*200 re-entries.*SIGKILL.*has the lock/s);
}, 90_000);

test('PostgreSQL refuses the write of a holder that was paused past its lease', async () => {
  const { stdout } = await run('fencing');
  expect(stdout).toMatch(/wrote a balance of 150.*was refused: Token \d+ is stale.*The balance is 150/s);
}, 120_000);
