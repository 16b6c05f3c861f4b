import { spawnSync } from 'node:child_process';

const INSTALL_COMMANDS: Record<string, string[]> = {
  'apt-get': ['apt-get update', 'env DEBIAN_FRONTEND=noninteractive apt-get install -y redis-server'],
  dnf: ['dnf install -y redis'],
  apk: ['apk add redis'],
  pacman: ['pacman -S --noconfirm --needed valkey'],
  brew: ['brew install redis'],
};

let binary: string | undefined;

function isOnPath(program: string): boolean {
  return spawnSync(program, ['--version'], { stdio: 'ignore', env: process.env }).error === undefined;
}

/** The name of the Redis or Valkey server on PATH, if there is one. */
export function findRedisBinary(): string | undefined {
  return (binary ??= ['redis-server', 'valkey-server'].find(isOnPath));
}

/**
 * The name of the server on PATH, installed first if there is none.
 * Call it from Jest's `globalSetup`, so that parallel workers do not race on the install.
 */
export function ensureRedisBinary(): string {
  if (!findRedisBinary()) install();
  const found = findRedisBinary();
  if (!found) throw new Error('Could not install Redis. Put redis-server or valkey-server on PATH.');
  return found;
}

function install(): void {
  const [manager, commands] = Object.entries(INSTALL_COMMANDS).find(([name]) => isOnPath(name)) ?? [];
  if (!commands) return;
  // Homebrew refuses to run as root.
  const prefix = manager === 'brew' || process.getuid?.() === 0 ? '' : 'sudo ';
  const script = commands.map((command) => prefix + command).join(' && ');
  process.stderr.write(`No redis-server or valkey-server on PATH. Installing one with: ${script}\n`);
  spawnSync(script, { shell: true, stdio: ['inherit', 2, 2], env: process.env });
}
