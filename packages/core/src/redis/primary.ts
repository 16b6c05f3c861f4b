import type { Degraded } from '../base/events.js';
import { Fault } from '../base/fault.js';
import type { Settings } from '../base/options.js';
import { soon, type Timer } from '../base/time.js';
import { Connection } from './connection.js';
import { isDisabled, isStaleRoute } from './faults.js';
import { Lane, type LaneHost } from './lane.js';
import type { Dial, Link } from './link.js';
import { Replicas } from './replicas.js';
import type { Operation } from './script.js';
import { Subscriber } from './subscriber.js';

export interface PrimaryHost extends LaneHost {
  readonly settings: Settings;
  readonly degraded: Degraded;
  /** The server cannot be reached, or may no longer be the primary. */
  doubt(): void;
}

/**
 * One writable server, or whichever server Sentinel names, with up to three connections: one that never blocks,
 * one for writes that wait for replicas, and a subscriber.
 */
export class Primary implements LaneHost {
  readonly clustered: boolean;
  readonly replicas: Replicas;
  readonly subscriber: Subscriber;
  readonly #direct: Lane;
  readonly #confirmed: Lane;
  /** A write that waits for a new connection's first count of replicas, and all that came after it. */
  #held: Operation[] = [];
  #counted = false;
  #counting = false;
  #countTimer: Timer | undefined;

  constructor(
    dial: Dial,
    private readonly host: PrimaryHost,
  ) {
    const { settings, degraded, clustered } = host;
    const connect = () => new Connection(dial, settings.commandTimeoutMs, this.#linkEnded);
    this.clustered = clustered;
    this.replicas = new Replicas(settings, degraded);
    this.subscriber = new Subscriber(dial, host);
    this.#direct = new Lane(connect(), this);
    this.#confirmed = new Lane(connect(), this, this.replicas);
  }

  send(operation: Operation): void {
    const { route } = operation;
    const known = this.#counted || this.replicas.fixed;
    if (this.#held.length > 0) this.#held.push(operation);
    else if (route === 'direct' || (route === 'hand-over' && !this.#confirmed.clear)) this.#direct.push(operation);
    else if (known) (this.replicas.needed > 0 ? this.#confirmed : this.#direct).push(operation);
    else {
      this.#held.push(operation);
      soon(this.#countReplicas);
    }
  }

  failed(operation: Operation, fault: Fault): void {
    if (fault.kind === 'unconfirmed') this.#countReplicas();
    else if (isStaleRoute(fault)) this.disconnect(new Fault('unknown', 'the server is no longer the primary', fault));
    this.host.failed(operation, fault);
  }

  /** Ends every connection. Unless the fault is `closed`, they open again when needed. */
  disconnect(fault: Fault): void {
    this.#direct.connection.end(fault);
    this.#confirmed.connection.end(fault);
    this.subscriber.disconnect(fault);
  }

  readonly #linkEnded = (_: Link, fault: Fault): void => {
    // The next link may reach another server.
    this.#counted = false;
    clearTimeout(this.#countTimer);
    if (fault.kind !== 'closed') this.host.doubt();
  };

  readonly #countReplicas = (): void => {
    if (this.#counting) return;
    if (this.replicas.fixed) {
      this.#counted = true;
      this.#releaseHeld();
      return;
    }
    this.#counting = true;
    clearTimeout(this.#countTimer);
    this.#direct.connection.open((link, fault) => {
      if (link) link.call('info', ['replication'], this.#readCount);
      else this.#readCount(fault);
    });
  };

  readonly #readCount = (fault: Fault | undefined, reply?: unknown): void => {
    this.#counting = false;
    const info = String(reply);
    if (fault && isDisabled(fault) && this.#direct.clear && this.replicas.giveUp(fault)) fault = undefined;
    else if (/^role:slave/m.test(info)) {
      fault = new Fault('unknown', 'the server is a replica, not the primary');
      this.disconnect(fault);
    } else if (!fault) {
      this.replicas.observe(info);
      this.#countTimer = setTimeout(this.#countReplicas, this.replicas.nextReadInMs).unref();
    }
    this.#counted = !fault;
    this.#releaseHeld(fault?.transient ? new Fault('unsent', fault.message, fault.cause) : fault);
  };

  #releaseHeld(fault?: Fault): void {
    for (const operation of this.#held.splice(0)) {
      if (fault) this.host.failed(operation, fault);
      else this.send(operation);
    }
  }
}
