import type { LockEvents } from 'keyhold';

/** A listener for any of a client's events. */
export type Listeners = { [E in keyof LockEvents]?: (...event: LockEvents[E]) => void };
