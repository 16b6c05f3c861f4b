export { InjectLockClient, LOCK_CLIENT } from './client.js';
export { KeyholdModule, type KeyholdModuleAsyncOptions, type KeyholdModuleOptions } from './module.js';
export { CurrentHold, WithLock, type WithLockOptions } from './with-lock.js';
