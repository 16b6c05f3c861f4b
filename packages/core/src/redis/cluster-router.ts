import type { Cluster, ClusterNode, Redis } from 'ioredis';
import type { Degraded } from '../base/events.js';
import { clientClosed, Fault } from '../base/fault.js';
import type { Settings } from '../base/options.js';
import { now, soon, type Timer } from '../base/time.js';
import { connectFault, sanitize } from './faults.js';
import { slotOf } from './keys.js';
import { Primary, type PrimaryHost } from './primary.js';
import type { Router } from './router.js';
import type { Operation } from './script.js';

const MAX_REDIRECTIONS = 4;
const MIN_REFRESH_GAP_MS = 200;

interface Address {
  host: string;
  port: number;
}

/**
 * Routes by slot over connections of our own. ioredis only reads the slot map: its redirections would run a script
 * on one node and the WAIT on another.
 */
export class ClusterRouter implements Router, PrimaryHost {
  readonly clustered = true;
  readonly #primaries = new Map<string, Primary>();
  #slots: (Primary | undefined)[] = [];
  /** Unconnected clients that carry each known node's settings. */
  #nodes: Redis[] = [];
  /** Operations whose slot has no known primary yet. */
  #unrouted: Operation[] = [];
  #probe: Cluster | undefined;
  #refreshTimer: Timer | undefined;
  #refreshedAt = -Infinity;
  #refreshFailed = false;
  #closed = false;

  constructor(
    private readonly template: Cluster,
    readonly settings: Settings,
    readonly degraded: Degraded,
  ) {}

  send(operation: Operation): void {
    operation.slot = slotOf(operation.keys[0]!);
    const primary = this.#slots[operation.slot];
    if (primary) primary.send(operation);
    else {
      this.#unrouted.push(operation);
      if (this.#closed) soon(this.#routeUnrouted.bind(this, clientClosed()));
      else this.doubt();
    }
  }

  primaryFor(key: string): Primary | undefined {
    return this.#slots[slotOf(key)];
  }

  disconnect(fault: Fault): void {
    this.#closed ||= fault.kind === 'closed';
    for (const primary of this.#primaries.values()) primary.disconnect(fault);
    if (!this.#closed) return;
    clearTimeout(this.#refreshTimer);
    this.#probe?.disconnect();
    this.#routeUnrouted(fault);
  }

  failed(operation: Operation, fault: Fault): void {
    const [, redirection, host, port] = /\((MOVED|ASK) \d+ (\S*):(\d+)/.exec(fault.message) ?? [];
    if (redirection === 'MOVED' || fault.message.includes('CLUSTERDOWN')) this.doubt();
    if (host && !this.#closed && ++operation.redirections <= MAX_REDIRECTIONS) {
      const primary = this.#primaryAt(this.#mapped({ host, port: Number(port) }));
      operation.asking = redirection === 'ASK';
      operation.alone ||= operation.asking;
      // The slot may have moved by failover, which the refresh has yet to show.
      const before = this.#slots[operation.slot];
      if (before && !operation.asking && !this.#slots.includes(primary)) primary.replicas.succeed(before.replicas);
      primary.send(operation);
    } else operation.done(fault, undefined as never, operation.sentAt);
  }

  doubt(): void {
    if (this.#closed || this.#refreshTimer) return;
    const delayMs = Math.max(0, this.#refreshedAt + MIN_REFRESH_GAP_MS - now());
    this.#refreshTimer = setTimeout(() => void this.#refresh(), delayMs);
  }

  async #refresh(): Promise<void> {
    // Ask the nodes last seen, and after a failure the application's startup nodes.
    const known = this.#refreshFailed ? [] : this.#nodes.map(({ options }): ClusterNode => options);
    const probe = (this.#probe = this.template.duplicate(known, {
      lazyConnect: true,
      enableReadyCheck: false,
      shardedSubscribers: false,
      clusterRetryStrategy: null,
      slotsRefreshInterval: undefined,
      slotsRefreshTimeout: this.settings.commandTimeoutMs / 3,
    }));
    let cause: unknown;
    let fault = new Fault('unsent', 'no node of the cluster serves this key');
    probe.on('error', () => undefined).on('node error', (error) => (cause = error));
    try {
      await probe.connect();
      if (!this.#closed) this.#adopt(probe);
      this.#refreshFailed = false;
    } catch (error) {
      this.#refreshFailed = true;
      fault = connectFault(sanitize(cause ?? error, this.template.options.redisOptions?.password));
    }
    probe.disconnect();
    this.#probe = this.#refreshTimer = undefined;
    this.#refreshedAt = now();
    this.#routeUnrouted(fault);
  }

  #adopt(probe: Cluster): void {
    this.#nodes = probe.nodes('all');
    const serving = new Map<string | undefined, Primary>(
      probe.nodes('master').map(({ options }) => [keyOf(options as Address), this.#primaryAt(options as Address)]),
    );
    const previous = this.#slots;
    const former = new Set(previous);
    const current = new Set(serving.values());
    this.#slots = Array.from(probe.slots, (nodes: string[] | undefined, slot) => {
      const primary = serving.get(nodes?.[0]);
      const before = previous[slot];
      // A promoted replica starts with the count of the primary that it replaces.
      if (primary && before && !current.has(before)) primary.replicas.succeed(before.replicas);
      return primary;
    });
    for (const primary of this.#primaries.values()) {
      if (current.has(primary) || !former.has(primary)) continue;
      primary.disconnect(new Fault('unknown', 'the server is no longer a primary'));
    }
  }

  #routeUnrouted(fault: Fault): void {
    for (const operation of this.#unrouted.splice(0)) {
      const primary = this.#slots[operation.slot];
      if (primary) primary.send(operation);
      else operation.done(fault, undefined as never, 0);
    }
  }

  #primaryAt({ host, port }: Address): Primary {
    const key = keyOf({ host, port });
    let primary = this.#primaries.get(key);
    if (!primary) {
      const node = this.#nodes.find(({ options }) => keyOf(options as Address) === key) ?? this.#nodes[0]!;
      primary = new Primary((options) => node.duplicate({ ...options, host, port }), this);
      this.#primaries.set(key, primary);
    }
    return primary;
  }

  #mapped(address: Address): Address {
    const { natMap } = this.template.options;
    return (typeof natMap === 'function' ? natMap(keyOf(address)) : natMap?.[keyOf(address)]) ?? address;
  }
}

const keyOf = ({ host, port }: Address): string => `${host}:${port}`;
