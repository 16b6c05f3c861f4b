import type { Gate } from '../base/contracts.js';

/** How the waiters of one kind share their line. */
export interface Policy {
  /** One holder at most, so a local holder means busy, and a new grant means that it has lost the lock. */
  readonly exclusive: boolean;
  /** How many waiters a message wakes. */
  readonly wakes: number;
  /** A release may go straight to a local waiter. */
  readonly handsOver: boolean;
  /** A busy attempt leaves a mark in Redis. */
  readonly marks: boolean;
  /** Redis keeps the order, so each waiter has a line, an id and a channel of its own. */
  readonly queuesInRedis: boolean;
}

const mutex: Policy = { exclusive: true, wakes: 1, handsOver: true, marks: false, queuesInRedis: false };
const together: Policy = { exclusive: false, wakes: Infinity, handsOver: false, marks: false, queuesInRedis: false };

export const POLICIES: Record<Gate['kind'], Policy> = {
  lock: mutex,
  fenced: mutex,
  fair: { ...mutex, handsOver: false, marks: true, queuesInRedis: true },
  write: { ...mutex, marks: true },
  semaphore: { ...mutex, exclusive: false },
  read: together,
  latch: together,
};
