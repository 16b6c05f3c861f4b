import { fork, type Serializable } from 'node:child_process';
import { type Exit, supervise } from './child.js';

export interface WorkerOptions {
  /** Added to this process's environment. */
  env?: Record<string, string>;
  /** Extra options for Node. */
  execArgv?: string[];
  /** Default `true`. Plain JavaScript starts sooner without the loader. */
  typescript?: boolean;
}

/** A child process, which talks through `process.send` and `process.on('message')`. */
export interface Worker {
  readonly pid: number;
  readonly exited: Promise<Exit>;
  /** Ignored once the worker has gone. */
  send(message: Serializable): void;
  /** The oldest unread message. Rejects if the worker ends without sending one. */
  next<T = unknown>(): Promise<T>;
  /** SIGSTOP. */
  pause(): void;
  /** SIGCONT. */
  resume(): void;
  /** Sends SIGKILL, or another signal, and waits for the end. */
  kill(signal?: NodeJS.Signals): Promise<Exit>;
}

/** Forks a TypeScript file, which shares this process's output and never outlives it. `tsx` resolves from the cwd. */
export function spawnWorker(
  file: string | URL,
  args: string[] = [],
  { env, execArgv = [], typescript = true }: WorkerOptions = {},
): Worker {
  const child = fork(file, args, {
    execArgv: [...(typescript ? ['--import', 'tsx'] : []), ...execArgv],
    env: { ...process.env, ...env },
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
  });
  const unread: unknown[] = [];
  const readers: { resolve(message: unknown): void; reject(error: Error): void }[] = [];
  let ended: Error | undefined;

  child.on('message', (message) => {
    const reader = readers.shift();
    if (reader) reader.resolve(message);
    else unread.push(message);
  });
  const exited = supervise(child).finally(() => {
    ended = new Error(`The worker ended (${String(child.signalCode ?? child.exitCode)}) with no further message`);
    for (const reader of readers.splice(0)) reader.reject(ended);
  });

  return {
    pid: child.pid!,
    exited,
    send: (message) => void child.send(message, () => undefined),
    next: <T>() =>
      new Promise<T>((resolve, reject) => {
        if (unread.length > 0) resolve(unread.shift() as T);
        else if (ended) reject(ended);
        else readers.push({ resolve, reject });
      }),
    pause: () => void child.kill('SIGSTOP'),
    resume: () => void child.kill('SIGCONT'),
    kill(signal = 'SIGKILL') {
      child.kill(signal);
      return exited;
    },
  };
}
