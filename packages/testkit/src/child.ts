import { type ChildProcess, spawn } from 'node:child_process';

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

/**
 * Runs a shell script if this process dies, however it dies, before the returned function is called.
 * Exit handlers miss SIGKILL, so a detached shell waits for the end of a pipe instead.
 */
export function onParentDeath(script: string, argument: string): () => void {
  const reaper = spawn('/bin/sh', ['-c', `read -r _ || { ${script}; }`, 'reaper', argument], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  reaper.unref();
  reaper.stdin.on('error', () => undefined);
  return () => {
    reaper.stdin.end('\n');
  };
}

/** Ties a child's life to this process, even while the child is paused. Resolves once the child has ended. */
export function supervise(child: ChildProcess): Promise<Exit> {
  const standDown = child.pid === undefined ? undefined : onParentDeath('kill -9 "$1"', String(child.pid));
  // The system may reuse the pid from this moment.
  child.once('exit', () => standDown?.());
  return new Promise((resolve, reject) => {
    child.on('error', reject);
    child.once('close', (code, signal) => {
      resolve({ code, signal });
    });
  });
}
