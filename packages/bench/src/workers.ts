import { type ChildProcess, execFileSync, fork } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import type { Calls, Reply } from './worker/main.js';

export const ROOT = fileURLToPath(new URL('../../..', import.meta.url));
const DIST = join(ROOT, 'packages/bench/dist');
const CALL_LIMIT_MS = 300_000;
const EXIT_GRACE_MS = 10_000;

/** Compiles the worker ahead of time, so that no loader runs inside a measured process. */
export function bundleWorker(): void {
  buildSync({
    entryPoints: [join(ROOT, 'packages/bench/src/worker/main.ts')],
    outdir: DIST,
    bundle: true,
    splitting: true,
    packages: 'external',
    format: 'esm',
    platform: 'node',
    target: 'node20',
  });
}

/** Installs an npm package outside the repository, once, and gives its folder. */
export function installed(name: string, version: string, ...npmOptions: string[]): string {
  const prefix = join(homedir(), '.cache/keyhold-bench', `${name}@${version}`);
  const folder = join(prefix, 'node_modules', name);
  if (!existsSync(folder)) {
    console.error(`Installing ${name}@${version} in ${prefix}`);
    execFileSync('npm', ['install', '--prefix', prefix, ...npmOptions, `${name}@${version}`], { stdio: 'pipe' });
  }
  return folder;
}

export interface WorkerOptions {
  execPath?: string;
  /** Where to write a CPU profile on exit. */
  profileDir?: string;
}

/** A child process that answers one call at a time, and ends when its parent does. */
export class Worker {
  readonly #child: ChildProcess;
  readonly #exited: Promise<unknown>;
  readonly #failed: Promise<never>;

  constructor({ execPath, profileDir }: WorkerOptions = {}) {
    this.#child = fork(join(DIST, 'main.js'), {
      execPath,
      // V8 would collect a worker that idles while the others run, and throw its optimised code away.
      execArgv: [
        '--expose-gc',
        '--no-memory-reducer',
        ...(profileDir ? ['--cpu-prof', `--cpu-prof-dir=${profileDir}`] : []),
      ],
      serialization: 'advanced',
    });
    this.#exited = once(this.#child, 'exit');
    this.#failed = new Promise((_, reject) => {
      this.#child.on('message', (reply: Reply) => {
        if ('error' in reply) reject(new Error(reply.error));
      });
      this.#exited.then(() => {
        reject(new Error('The worker ended'));
      }, reject);
    });
    this.#failed.catch(() => undefined);
  }

  async call<K extends keyof Calls>(name: K, ...args: Parameters<Calls[K]>): Promise<Awaited<ReturnType<Calls[K]>>> {
    this.#child.send([name, ...args], () => undefined);
    const answer = once(this.#child, 'message', { signal: AbortSignal.timeout(CALL_LIMIT_MS) });
    const [reply] = (await Promise.race([this.#failed, answer])) as [{ value: ReturnType<Calls[K]> }];
    return await reply.value;
  }

  async stop(): Promise<void> {
    if (this.#child.connected) this.#child.disconnect();
    const timer = setTimeout(() => this.#child.kill('SIGKILL'), EXIT_GRACE_MS);
    await this.#exited;
    clearTimeout(timer);
  }
}
