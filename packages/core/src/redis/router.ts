import type { Redis } from 'ioredis';
import type { Degraded } from '../base/events.js';
import { Fault } from '../base/fault.js';
import type { Settings } from '../base/options.js';
import { Primary, type PrimaryHost } from './primary.js';
import type { Operation } from './script.js';

/** Finds the primary that has a key. */
export interface Router {
  readonly clustered: boolean;
  send(operation: Operation): void;
  primaryFor(key: string): Primary | undefined;
  /** Ends every connection. Unless the fault is `closed`, they open again when needed. */
  disconnect(fault: Fault): void;
}

/** For a single server and for Sentinel, where ioredis looks the primary up for each new connection. */
export class SingleRouter implements Router, PrimaryHost {
  readonly clustered = false;
  readonly #primary: Primary;

  constructor(
    template: Redis,
    readonly settings: Settings,
    readonly degraded: Degraded,
  ) {
    // The application may have chosen its database with SELECT.
    const db = template.condition?.select ?? template.options.db;
    this.#primary = new Primary((options) => template.duplicate({ ...options, db }), this);
  }

  send(operation: Operation): void {
    this.#primary.send(operation);
  }

  primaryFor(): Primary {
    return this.#primary;
  }

  disconnect(fault: Fault): void {
    this.#primary.disconnect(fault);
  }

  failed(operation: Operation, fault: Fault): void {
    if (/\bMOVED \d/.test(fault.message)) {
      fault = new Fault('refused', 'the server is part of a cluster, so pass an ioredis Cluster as `redis`', fault);
    }
    operation.done(fault, undefined as never, operation.sentAt);
  }

  doubt(): void {
    // The next connection asks again.
  }
}
