export type { FencedHold, Hold } from './api/hold.js';
export type { CountDownLatch } from './api/latch.js';
export type { ForceUnlockOptions, Lock, ReadWriteLock, Semaphore } from './api/lock.js';
export type { Holder, LockDescription, LockKind } from './base/contracts.js';
export {
  LockClosedError,
  LockConflictError,
  LockError,
  LockLostError,
  LockNotOwnerError,
  LockTimeoutError,
  LockUnavailableError,
  type LockErrorCode,
} from './base/errors.js';
export type { HoldEvent, LockEvent, LockEvents } from './base/events.js';
export type { AcquireOptions, ClientOptions, WaitOptions } from './base/options.js';
export type { BaseLockClient, CloseOptions, FencedLockOptions, LockClient } from './client.js';
export {
  createLockClient,
  createRedLockClient,
  type LockClientOptions,
  type RedLockClient,
  type RedLockClientOptions,
} from './create.js';
export { parseRedisUrl, type IoredisClient, type RedisSource } from './redis/source.js';
