import { checkName, toSettings, type ClientOptions } from '../base/options.js';
import { LockClient } from '../client.js';
import { MemoryBackend } from './memory-backend.js';
import { MemoryServer } from './memory-server.js';

/** Options of {@link createMemoryLockClient}. */
export interface MemoryLockClientOptions extends ClientOptions {
  /** Uses another memory client's locks, as a second process on the same Redis would. */
  sharedWith?: MemoryLockClient;
}

/** A lock client for unit tests: the real engine, with its locks in memory. It follows fake timers. */
class MemoryLockClient extends LockClient {
  readonly #backend: MemoryBackend;

  /** @internal */
  constructor(options: MemoryLockClientOptions) {
    const settings = toSettings(options, 'sharedWith');
    const { sharedWith } = options;
    if (sharedWith !== undefined && !(sharedWith instanceof MemoryLockClient)) {
      throw new TypeError('sharedWith must be a client from createMemoryLockClient');
    }
    const backend = new MemoryBackend(sharedWith ? sharedWith.#backend.server : new MemoryServer(), settings.keyPrefix);
    super(settings, () => backend);
    this.#backend = backend;
  }

  /** Takes the lock from its holders. This client's hear of it at once, and other clients' at their next renewal. */
  lose(name: string): void {
    const checked = checkName(name);
    this.engine.revoke(checked, undefined, 'a test took it away');
    this.#backend.server.remove(this.#backend.prefix + checked);
  }

  /** While on, this client cannot reach its locks, as in an outage. Calls fail after `commandTimeoutMs`. */
  setUnavailable(on: boolean): void {
    this.#backend.setUnavailable(on);
  }
}

export type { MemoryLockClient };

/** Makes a client that needs no Redis. */
export function createMemoryLockClient(options: MemoryLockClientOptions = {}): MemoryLockClient {
  return new MemoryLockClient(options);
}
