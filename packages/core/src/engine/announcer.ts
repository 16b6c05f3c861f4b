import { AsyncResource } from 'node:async_hooks';
import type { EventEmitter } from 'node:events';
import { inspect } from 'node:util';
import type { LockEvents } from '../base/events.js';
import { soon } from '../base/time.js';
import { runIn } from '../ownership/context.js';

const ABOUT_A_CALL = ['acquired', 'released', 'lost', 'timeout'] as const;

/** Emits a client's events: outside the engine's own steps, owning no lock, and never throwing into it. */
export class Announcer {
  constructor(private readonly emitter: EventEmitter<LockEvents>) {}

  /** The caller's async scope, for events about its call, or nothing if nobody listens for those. */
  captureScope(): AsyncResource | undefined {
    for (const event of ABOUT_A_CALL) if (this.wants(event)) return new AsyncResource('keyhold');
    return undefined;
  }

  wants(event: keyof LockEvents): boolean {
    return this.emitter.listenerCount(event) > 0;
  }

  emit<E extends keyof LockEvents>(event: E, payload: LockEvents[E][0], scope?: AsyncResource): void {
    const emit = () => {
      try {
        runIn(undefined, () => (this.emitter as EventEmitter).emit(event, payload));
      } catch (error) {
        warnOfListener(error, event);
      }
    };
    soon(scope ? () => scope.runInAsyncScope(emit) : emit);
  }
}

export function warnOfListener(error: unknown, event: unknown): void {
  process.emitWarning(`A listener for keyhold's "${String(event)}" event failed: ${inspect(error)}`);
}
