import { constants } from 'node:os';
import type { LockError } from 'keyhold';
import { EXIT, Failure, messageOf } from '../exit.js';
import { warn } from '../output.js';
import { ProcessGroup } from '../process-group.js';
import { createLocks, type GlobalOptions } from '../target.js';

export interface RunOptions extends GlobalOptions {
  wait: number;
  minHold?: number;
  maxHold?: number;
  lease: number;
  killAfter: number;
  busyExitCode: number;
}

const FORWARDED = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2'] as const;

export async function run(name: string, command: string[], options: RunOptions): Promise<number> {
  if (process.platform === 'win32') throw new Failure(EXIT.usage, 'run needs process groups, which Windows lacks');
  if (command[0] === '') throw new Failure(EXIT.usage, 'the command is empty');
  await using client = createLocks(options, { watchdogTimeoutMs: options.lease });

  let group: ProcessGroup | undefined;
  const waiting = new AbortController();
  for (const signal of FORWARDED) {
    process.on(signal, () => {
      if (group) group.signal(signal);
      else waiting.abort(128 + constants.signals[signal]);
    });
  }
  process.on('SIGWINCH', () => group?.signal('SIGWINCH'));
  // Ctrl-Z would suspend the renewals, but not the command.
  process.on('SIGTSTP', () => undefined);

  try {
    return await client.getLock(name).withLock(
      ({ signal: lost }) => {
        waiting.signal.throwIfAborted();
        lost.throwIfAborted();
        const started = (group = new ProcessGroup(command, options.killAfter));
        lost.addEventListener('abort', () => {
          started.stop();
          warn('stopping the command, as the lock is lost');
        });
        return started.ended;
      },
      { waitMs: options.wait, minHoldMs: options.minHold, maxHoldMs: options.maxHold, signal: waiting.signal },
    );
  } catch (error) {
    if (waiting.signal.aborted) return waiting.signal.reason as number;
    if ((error as LockError).code === 'LOCK_TIMEOUT') {
      // With code 0, busy is the expected outcome, and cron mails any output.
      if (options.busyExitCode === EXIT.ok) return EXIT.ok;
      throw new Failure(options.busyExitCode, messageOf(error));
    }
    throw error;
  }
}
