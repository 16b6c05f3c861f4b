/** What went wrong. Compare codes rather than classes: the ESM and CommonJS builds have separate classes. */
export type LockErrorCode =
  'LOCK_TIMEOUT' | 'LOCK_NOT_OWNER' | 'LOCK_LOST' | 'LOCK_UNAVAILABLE' | 'LOCK_CONFLICT' | 'LOCK_CLOSED';

/** The base of every error that keyhold raises about a lock. Bad arguments give a `TypeError` or `RangeError`. */
export abstract class LockError extends Error {
  abstract readonly code: LockErrorCode;

  constructor(
    /** The name that the lock was asked for by, without any prefix. */
    readonly lockName: string,
    problem: string,
    cause?: unknown,
  ) {
    super(`Lock ${quote(lockName)} ${problem}`, cause === undefined ? undefined : { cause });
  }
}

/** The lock was still busy after `waitMs`. */
export class LockTimeoutError extends LockError {
  override readonly name = 'LockTimeoutError';
  readonly code = 'LOCK_TIMEOUT';

  constructor(lockName: string, waitMs: number) {
    super(lockName, `was still busy after ${waitMs} ms`);
  }
}

/** The caller does not hold the lock. Nothing was changed. */
export class LockNotOwnerError extends LockError {
  override readonly name = 'LockNotOwnerError';
  readonly code = 'LOCK_NOT_OWNER';

  constructor(lockName: string, reason: string) {
    super(lockName, `is not held by this code: ${reason}`);
  }
}

/** The lease ran out, or the key went, before release. Somebody else may have held the lock meanwhile. */
export class LockLostError extends LockError {
  override readonly name = 'LockLostError';
  readonly code = 'LOCK_LOST';
  /** From `withLock`: what the function returned. */
  declare value?: unknown;

  constructor(
    lockName: string,
    readonly reason: string,
    cause?: unknown,
  ) {
    super(lockName, `was lost: ${reason}`, cause);
  }
}

/** Redis did not answer in time, refused, or too few replicas or nodes confirmed. */
export class LockUnavailableError extends LockError {
  override readonly name = 'LockUnavailableError';
  readonly code = 'LOCK_UNAVAILABLE';

  constructor(lockName: string, cause: Error) {
    super(lockName, `is unavailable: ${cause.message}`, cause);
  }
}

/** The name is some other key or an incompatible kind of lock, or a reader asked to write. */
export class LockConflictError extends LockError {
  override readonly name = 'LockConflictError';
  readonly code = 'LOCK_CONFLICT';

  constructor(lockName: string, reason: string, cause?: unknown) {
    super(lockName, `cannot be used: ${reason}`, cause);
  }
}

/** The client was closed. */
export class LockClosedError extends LockError {
  override readonly name = 'LockClosedError';
  readonly code = 'LOCK_CLOSED';

  constructor(lockName: string) {
    super(lockName, 'cannot be used: its client was closed');
  }
}

/** Users' text in a message: quoted, with control characters escaped so that it cannot steer a terminal. */
export function quote(text: string): string {
  return JSON.stringify(text).replace(/\p{Cc}/gu, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
