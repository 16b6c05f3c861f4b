import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';

// kh:<host>:<pid>:<random per process>:<time>.<sequence>, the last two in base 36. lua/common.lua knows this form.
const PROCESS = `kh:${hostname().replace(/[^\w.-]/g, '_')}:${process.pid}:${randomBytes(6).toString('hex')}:`;
const FORM = /^kh:(.*):(\d+):\w+:(\w+)\.\w+$/;

let sequence = 0;
let mintedAt = 0;
let stem = '';

/** An id that has never been used, in any process. */
export function newOwnerId(): string {
  const time = Date.now();
  if (time !== mintedAt) {
    mintedAt = time;
    stem = `${PROCESS}${time.toString(36)}.`;
  }
  return stem + (sequence++).toString(36);
}

/** Who made an id and when; nothing for another library's ids. */
export function parseOwnerId(id: string): { host: string; pid: number; startedAt: Date } | undefined {
  const [, host, pid, time] = FORM.exec(id) ?? [];
  return time === undefined ? undefined : { host: host!, pid: Number(pid), startedAt: new Date(parseInt(time, 36)) };
}
