import { LockClosedError, LockConflictError, LockUnavailableError, type LockError } from './errors.js';

/**
 * Why an operation has no answer, which decides what may follow it.
 * - `unsent`: it did not run. Try again.
 * - `unknown`: it may have run. Try again under the same owner id, and clean up on giving up.
 * - `unconfirmed`: it ran, but does not count. Undo it, then try again.
 * - `refused`, `conflict`, `closed`: trying again will not help.
 */
export type FaultKind = 'unsent' | 'unknown' | 'unconfirmed' | 'refused' | 'conflict' | 'closed';

export class Fault extends Error {
  constructor(
    readonly kind: FaultKind,
    message: string,
    cause?: unknown,
  ) {
    super(message, cause === undefined ? undefined : { cause });
  }

  get transient(): boolean {
    return this.kind === 'unsent' || this.kind === 'unknown' || this.kind === 'unconfirmed';
  }

  get mayHaveRun(): boolean {
    return this.kind === 'unknown' || this.kind === 'unconfirmed' || this.kind === 'refused';
  }

  toLockError(lockName: string): LockError {
    if (this.kind === 'closed') return new LockClosedError(lockName);
    if (this.kind === 'conflict') return new LockConflictError(lockName, this.message, this);
    return new LockUnavailableError(lockName, this);
  }
}

export const noAnswer = (): Fault => new Fault('unknown', 'Redis did not answer in time');

export const clientClosed = (): Fault => new Fault('closed', 'the client was closed');
