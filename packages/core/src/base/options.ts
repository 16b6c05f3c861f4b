import { quote } from './errors.js';
import { MAX_TIMER_MS } from './time.js';

/** How to wait. */
export interface WaitOptions {
  /** How long to wait, from 0 to `Infinity`. For locks the default is 30 000, and 0 in `tryAcquire`. */
  waitMs?: number;
  /** Cancels the wait, which then rejects with the signal's reason. It has no effect after the grant. */
  signal?: AbortSignal;
}

/** How to wait for a lock, and how long to keep it. */
export interface AcquireOptions extends WaitOptions {
  /** Hold for at most this long: an integer from 10 to 2³¹−1. Without it, or with -1, the watchdog renews. */
  leaseMs?: number;
  /** The watchdog renews up to this long after the grant and no further, so a hung job cannot keep the lock. */
  maxHoldMs?: number;
  /** Release returns at once, but the key stays until this long after the grant. */
  minHoldMs?: number;
}

/** The options that every client takes. */
export interface ClientOptions {
  /** The lease of a hold that names none, renewed every third of it. Default 30 000. */
  watchdogTimeoutMs?: number;
  /** How long Redis may take to answer. Default 3 000. */
  commandTimeoutMs?: number;
  /** How many replicas must confirm a grant; 0 turns it off. By default, enough for a majority of those seen. */
  replicas?: number;
  /** Put before every lock name, after the ioredis client's own `keyPrefix`. */
  keyPrefix?: string;
}

export interface Settings {
  readonly watchdogTimeoutMs: number;
  readonly commandTimeoutMs: number;
  readonly replicas: number | undefined;
  readonly keyPrefix: string;
}

/** Checked AcquireOptions. `leaseMs` is 0 under the watchdog. */
export interface Terms {
  readonly waitMs: number;
  readonly leaseMs: number;
  readonly maxHoldMs: number;
  readonly minHoldMs: number;
  readonly signal: AbortSignal | undefined;
}

const MAX_NAME_LENGTH = 4096;
const MAX_NAMES = 1000;
export const MIN_LEASE_MS = 10;

const ACQUIRE_OPTIONS = ['waitMs', 'leaseMs', 'maxHoldMs', 'minHoldMs', 'signal'];
const CLIENT_OPTIONS = ['watchdogTimeoutMs', 'commandTimeoutMs', 'replicas', 'keyPrefix'];

/** Names a bad value without showing a string, which could be a URL with a password. */
export function typeOf(value: unknown): string {
  if (value === null || value === undefined || typeof value === 'number') return String(value);
  return Array.isArray(value) ? 'an array' : typeof value === 'object' ? 'an object' : `a ${typeof value}`;
}

export function checkOptionNames(options: unknown, known: readonly string[]): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw new TypeError(`Options must be an object with any of ${known.join(', ')}; got ${typeOf(options)}`);
  }
  for (const name in options) {
    if (!known.includes(name)) throw new TypeError(`Unknown option ${quote(name)}; use ${known.join(', ')}`);
  }
}

export function checkInteger(label: string, value: unknown, min: number, max = MAX_TIMER_MS): number {
  if (typeof value !== 'number') throw new TypeError(`${label} must be a number; got ${typeOf(value)}`);
  if (!Number.isInteger(value) || value < min || value > max) {
    throw new RangeError(`${label} must be an integer from ${min} to ${max}; got ${value}`);
  }
  return value;
}

export function checkWait(label: string, value: unknown): number {
  if (typeof value !== 'number') throw new TypeError(`${label} must be a number; got ${typeOf(value)}`);
  if (!(value >= 0)) throw new RangeError(`${label} must be from 0 to Infinity; got ${value}`);
  return value;
}

export function checkFunction(label: string, value: unknown): void {
  if (typeof value !== 'function') throw new TypeError(`${label} needs a function; got ${typeOf(value)}`);
}

function checkText(label: string, value: unknown): string {
  if (typeof value !== 'string') throw new TypeError(`${label} must be a string; got ${typeOf(value)}`);
  if (value.length > MAX_NAME_LENGTH) {
    throw new RangeError(`${label} can have at most ${MAX_NAME_LENGTH} characters; got ${value.length}`);
  }
  // Half a surrogate pair reaches Redis as U+FFFD. Names that are one key there must be one name here.
  return value.toWellFormed();
}

export function checkName(name: unknown): string {
  if (name === '') throw new RangeError('A lock name cannot be empty');
  return checkText('A lock name', name);
}

/** Sorted, without duplicates. */
export function checkNames(names: unknown): string[] {
  if (typeof names !== 'object' || names === null || !(Symbol.iterator in names)) {
    throw new TypeError(`names must be an array of lock names; got ${typeOf(names)}`);
  }
  const unique = new Set<string>();
  for (const name of names as Iterable<unknown>) {
    if (unique.add(checkName(name)).size > MAX_NAMES)
      throw new RangeError(`A multi-lock takes at most ${MAX_NAMES} names`);
  }
  if (unique.size === 0) throw new RangeError('A multi-lock needs at least one name');
  return [...unique].sort();
}

const checkLease = (leaseMs: unknown = -1): number =>
  leaseMs === -1 ? 0 : checkInteger('leaseMs', leaseMs, MIN_LEASE_MS);

export function leaseTerms(waitMs: unknown, leaseMs: unknown): Terms {
  return {
    waitMs: checkWait('waitMs', waitMs),
    leaseMs: checkLease(leaseMs),
    maxHoldMs: Infinity,
    minHoldMs: 0,
    signal: undefined,
  };
}

export function toTerms(options: AcquireOptions | undefined, defaultWaitMs: number): Terms {
  if (options === undefined) return leaseTerms(defaultWaitMs, undefined);
  checkOptionNames(options, ACQUIRE_OPTIONS);
  const { waitMs = defaultWaitMs, leaseMs, maxHoldMs, minHoldMs, signal } = options;
  if (signal !== undefined && typeof (signal as Partial<AbortSignal> | null)?.addEventListener !== 'function') {
    throw new TypeError(`signal must be an AbortSignal; got ${typeOf(signal)}`);
  }
  return {
    waitMs: checkWait('waitMs', waitMs),
    leaseMs: checkLease(leaseMs),
    maxHoldMs: maxHoldMs === undefined ? Infinity : checkInteger('maxHoldMs', maxHoldMs, MIN_LEASE_MS),
    minHoldMs: minHoldMs === undefined ? 0 : checkInteger('minHoldMs', minHoldMs, 0),
    signal,
  };
}

export function toSettings(options: ClientOptions, ...otherOptions: string[]): Settings {
  checkOptionNames(options, [...otherOptions, ...CLIENT_OPTIONS]);
  const { watchdogTimeoutMs = 30_000, commandTimeoutMs = 3_000, replicas, keyPrefix = '' } = options;
  return {
    watchdogTimeoutMs: checkInteger('watchdogTimeoutMs', watchdogTimeoutMs, 100),
    commandTimeoutMs: checkInteger('commandTimeoutMs', commandTimeoutMs, 10),
    replicas: replicas === undefined ? undefined : checkInteger('replicas', replicas, 0, 100),
    keyPrefix: checkText('keyPrefix', keyPrefix),
  };
}
