import { setTimeout as sleep } from 'node:timers/promises';

export { sleep };

/** Outlasts any test. */
export const LONG = 60_000;
/** A lease that a test lets run out. Nothing may depend on its surviving. */
export const SHORT = 200;
/** A wait that must succeed. It ends before a waiter that missed its message would ask again by itself. */
export const PATIENT = 9_000;

/** The error that a promise rejects with. */
export const failureOf = (promise) =>
  promise.then(
    (value) => Promise.reject(new Error(`Expected a rejection, but got ${String(value)}`)),
    (error) => error,
  );

export const codeOf = (promise) => failureOf(promise).then((error) => error.code ?? error);

export const aborted = (signal) =>
  signal.aborted ? Promise.resolve() : new Promise((resolve) => signal.addEventListener('abort', resolve));

/** Whether a promise has yet to settle after a few round trips' time. */
export function staysPending(promise) {
  const settled = () => false;
  return Promise.race([promise.then(settled, settled), sleep(40, true)]);
}

export const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
