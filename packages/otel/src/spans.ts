import { SpanStatusCode, type Attributes, type Tracer } from '@opentelemetry/api';
import type { HoldEvent, LockError, LockEvent } from 'keyhold';
import type { Listeners } from './listeners.js';

/** Each span is written when its event says how long it took, so nothing is kept for a hold in progress. */
export function spanListeners(tracer: Tracer): Listeners {
  function write(name: string, durationMs: number, attributes: Attributes, error?: LockError, root = false): void {
    const endTime = Date.now();
    const span = tracer.startSpan(name, { startTime: endTime - durationMs, attributes, root });
    if (error) {
      span.setAttribute('error.type', error.code);
      span.setStatus({ code: SpanStatusCode.ERROR, message: error.message });
    }
    span.end(endTime);
  }

  return {
    acquired: (event) => {
      write('keyhold.wait', event.waitedMs, attributesOf(event, 'acquired'));
    },
    // Not an error: a busy lock is an ordinary answer to `tryLock`.
    timeout: (event) => {
      write('keyhold.wait', event.waitedMs, attributesOf(event, 'timeout'));
    },
    released: (event) => {
      write('keyhold.hold', event.heldMs, attributesOf(event, 'released'));
    },
    lost: (event) => {
      write('keyhold.hold', event.heldMs, attributesOf(event, 'lost'), event.error);
    },
    // A root span: the watchdog serves every hold, and its timer has the trace of whichever came first.
    renewFailed: (event) => {
      write('keyhold.renew', 0, attributesOf(event, 'failed'), event.error, true);
    },
  };
}

function attributesOf({ name, kind, owner, reentrant }: LockEvent & Partial<HoldEvent>, outcome: string): Attributes {
  return {
    'keyhold.name': name,
    'keyhold.kind': kind,
    'keyhold.outcome': outcome,
    'keyhold.owner': owner,
    'keyhold.reentrant': reentrant,
  };
}
