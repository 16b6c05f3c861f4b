import type { Cluster, Redis } from 'ioredis';
import type { Done, Watch } from '../base/contracts.js';
import type { Degraded } from '../base/events.js';
import { clientClosed, Fault } from '../base/fault.js';
import type { Settings } from '../base/options.js';
import { Channel } from './channel.js';
import { ClusterRouter } from './cluster-router.js';
import { taggedKey } from './keys.js';
import { SingleRouter, type Router } from './router.js';
import { Operation, type Call, type Route, type Script } from './script.js';
import { isCluster } from './source.js';

/** One Redis deployment, as the protocols see it: run an operation, watch a channel. */
export class Store {
  /** ioredis's key prefix, then ours. */
  readonly prefix: string;
  /** It has the password, so it must stay out of reach of whatever logs a lock. */
  readonly #template: Redis | Cluster;
  readonly #router: Router;
  readonly #channels = new Map<string, Channel>();

  constructor(
    template: Redis | Cluster,
    readonly settings: Settings,
    degraded: Degraded,
  ) {
    this.#template = template;
    this.prefix = (template.options.keyPrefix ?? '') + settings.keyPrefix;
    this.#router = isCluster(template)
      ? new ClusterRouter(template, settings, degraded)
      : new SingleRouter(template, settings, degraded);
    (template as Redis).on('end', this.#followApplication);
  }

  /** The form of `key` to embed in the names of its side keys and channels. */
  tagged(key: string, redissonForm?: string): string {
    return taggedKey(key, this.#router.clustered, redissonForm);
  }

  run<T>(script: Script, keys: readonly string[], call: Call, route: Route, done: Done<T>): void {
    this.#router.send(new Operation(script, keys, call, route, done));
  }

  /** `channel` must be in the slot of `key`. */
  watch(key: string, channel: string, wake: () => void): Watch {
    let shared = this.#channels.get(channel);
    if (!shared) {
      const findSubscriber = () => this.#router.primaryFor(key)?.subscriber;
      shared = new Channel(channel, findSubscriber, () => this.#channels.delete(channel));
      this.#channels.set(channel, shared);
    }
    return shared.watch(wake);
  }

  close(): void {
    (this.#template as Redis).off('end', this.#followApplication);
    this.#router.disconnect(clientClosed());
  }

  /** Our copies of the application's connection must not keep the process alive after it. They reopen on demand. */
  readonly #followApplication = (): void =>
    this.#router.disconnect(new Fault('unknown', "the application's Redis client was disconnected"));
}
