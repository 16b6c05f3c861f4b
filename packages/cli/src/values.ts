import { InvalidArgumentError } from 'commander';
import parseDuration from 'parse-duration';

const MAX_TIMER_MS = 2 ** 31 - 1;
const PART = /(?:\d+\.?\d*|\.\d+)\s*[a-z]+/gi;

/** A parser for durations such as `30s`, `1 min` or `1h30m`, in whole milliseconds. */
export function duration(minMs = 0): (text: string) => number {
  return (text) => {
    const trimmed = text.trim();
    if (/^[\d.]+$/.test(trimmed) && Number(trimmed) > 0) {
      throw new InvalidArgumentError(`A bare number is ambiguous: add a unit, as in ${trimmed}s or ${trimmed}ms.`);
    }
    // The library skips what it does not understand, which would turn a typo into another duration.
    const parts = trimmed.match(PART);
    const understood = parts?.every((part) => parseDuration(part) !== null) && trimmed.replace(PART, '').trim() === '';
    if (!understood && trimmed !== '0') throw new InvalidArgumentError('Give a duration such as 500ms, 30s or 1h30m.');
    const ms = Math.round(parseDuration(trimmed)!);
    if (ms < minMs || ms > MAX_TIMER_MS) throw new InvalidArgumentError(`It must be from ${minMs}ms to 24 days.`);
    return ms;
  };
}

export function waitTime(text: string): number {
  return /^\s*(forever|infinity)\s*$/i.test(text) ? Infinity : duration()(text);
}

export function exitCode(text: string): number {
  if (!/^\d+$/.test(text.trim()) || Number(text) > 255) throw new InvalidArgumentError('It must be from 0 to 255.');
  return Number(text);
}
