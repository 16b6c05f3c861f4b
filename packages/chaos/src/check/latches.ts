import type { History, LatchCall } from '../history.js';
import { COMMAND_TIMEOUT_MS, LATCH_COUNT, LONGEST_LEASE_MS } from '../settings.js';
import { overlapMs, stalledMs, violation, type Violation } from './violation.js';

/** A waiter that misses the message asks again within a second, and finds a silent link out in two timeouts. */
const NOTICE_MS = 1000 + 2 * COMMAND_TIMEOUT_MS;

/** Each name is set once. Calls are judged from when that was confirmed until the latch may have expired or gone. */
export function* checkLatches(history: History): Generator<Violation> {
  const wipes = history.fault.filter(({ loses }) => loses === 'all data');
  for (const set of history.latch) {
    if (set.call !== 'trySetCount') continue;
    if (set.result !== true) yield violation('latch', 'a new latch could not be set', set);
    const calls = history.latch.filter(
      ({ latch, from, until }) =>
        latch === set.latch &&
        from > set.until &&
        until < set.from + LONGEST_LEASE_MS * 0.99 &&
        !wipes.some((wipe) => overlapMs(wipe, { from: set.from, until }) >= 0),
    );
    for (const call of calls) {
      const wrong = judge(history, call, calls);
      if (wrong) yield violation('latch', wrong, set, call);
    }
  }
}

function judge(history: History, { call, latch, pid, result, from, until }: LatchCall, calls: LatchCall[]) {
  const sent = history['counting-down'].filter((one) => one.latch === latch && one.at <= until).length;
  const confirmedBy = (time: number) => calls.filter((one) => one.call === 'countDown' && one.until < time).length;
  if (call === 'countDown') {
    if (Number(result) < LATCH_COUNT - sent) return 'a countDown counted twice, or the latch was lost';
    if (Number(result) > Math.max(LATCH_COUNT - confirmedBy(from) - 1, 0)) return 'a countDown was lost';
  } else if (result) {
    if (sent < LATCH_COUNT) return `a waiter passed after ${sent} of ${LATCH_COUNT} countDowns`;
  } else if (confirmedBy(until - NOTICE_MS - stalledMs(history, pid, { from, until })) >= LATCH_COUNT) {
    return 'a waiter was stranded';
  }
  return undefined;
}
