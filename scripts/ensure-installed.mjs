// Lets `npm test` and the other commands run from a bare clone. It can use nothing that npm installs.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

// npm writes this file last, so it is also missing after an install that was cut short.
if (!existsSync('node_modules/.package-lock.json')) {
  console.error('Installing the npm dependencies…');
  execSync('npm ci --include=dev --no-audit --no-fund --loglevel=error', { stdio: ['ignore', 'ignore', 'inherit'] });
}
