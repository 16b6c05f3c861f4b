import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../history.js';
import { WORKERS } from '../settings.js';

/** How much of the time that an outage took is made up for afterwards. */
const CATCH_UP_MS = 10_000;

/**
 * Keeps the tasks that share it to one worker's part of a rate. They start together on beats of the shared clock,
 * which makes them contend, and lets their requests go out in batches.
 */
export function pacer(callsPerSecond: number, beatMs: number): () => Promise<void> {
  let nextAt = now();
  let beat = { at: 0, reached: Promise.resolve() };
  return () => {
    const time = now();
    nextAt = Math.max(nextAt, time - CATCH_UP_MS) + (1000 * WORKERS) / callsPerSecond;
    const at = Math.ceil(Math.max(nextAt, time) / beatMs) * beatMs;
    if (at !== beat.at) beat = { at, reached: sleep(at - time) };
    return beat.reached;
  };
}
