// Sorts the errors of Redis and ioredis into the faults that the engine acts on.
import { Fault } from '../base/fault.js';

const NOT_READY = /^(LOADING|BUSY|TRYAGAIN|CLUSTERDOWN|MASTERDOWN|MOVED|ASK)\b/;
const CUT_SHORT = /\b(READONLY|NOREPLICAS|UNBLOCKED)\b|non local key|cluster is down|with replica instances/;
const MISCONFIGURED = /^(WRONGPASS|NOAUTH|NOPERM|DENIED)|invalid password|DB index|SELECT is not allowed/;
const BAD_CERTIFICATE = /CERT|SELF_SIGNED|UNABLE_TO_VERIFY|^ERR_(TLS|SSL)/;

/** ioredis attaches the command to its errors, and for AUTH that holds the password. */
export function sanitize(error: unknown, password: string | null | undefined): Error {
  const { message, code } = error as NodeJS.ErrnoException;
  const text = message || (code ?? 'the connection failed');
  return Object.assign(new Error(password ? text.replaceAll(password, '***') : text), code && { code });
}

/** For an error reply to a script call, or to one operation in it. */
export function replyFault(message: string): Fault {
  if (message.startsWith('CONFLICT ')) return new Fault('conflict', message.slice('CONFLICT '.length));
  const cause = new Error(message);
  if (message.includes('WRONGTYPE')) return new Fault('conflict', 'the key holds another type of data', cause);
  if (NOT_READY.test(message)) return new Fault('unsent', `Redis is not ready (${message})`, cause);
  if (CUT_SHORT.test(message)) return new Fault('unknown', `Redis cannot take the write now (${message})`, cause);
  return new Fault('refused', `Redis refused (${message})`, cause);
}

/** For a connection that could not be made. */
export function connectFault(cause: NodeJS.ErrnoException): Fault {
  const lasting = MISCONFIGURED.test(cause.message) || BAD_CERTIFICATE.test(cause.code ?? '');
  return new Fault(lasting ? 'refused' : 'unsent', `could not connect to Redis (${cause.message})`, cause);
}

/** Whether the server lacks or forbids the command, as hosted ones do. */
export function isDisabled(fault: Fault): boolean {
  return (
    fault.kind === 'refused' &&
    /unknown command|NOPERM|not (allowed|supported|available)|unsupported|disabled/i.test(fault.message)
  );
}

/** Whether the server is no longer the primary for these keys. */
export function isStaleRoute(fault: Fault): boolean {
  return /\b(READONLY|MASTERDOWN|UNBLOCKED)\b|with replica instances/.test(fault.message);
}
