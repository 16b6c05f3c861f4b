// The hook slows every `await` in the process, so it is on only while some claim needs it.
import { disableHook, enableHook, runIn } from './context.js';

/** A claim that holds nothing, but is kept so that a later unlock gets the right answer. */
export interface Lingering {
  readonly lost: boolean;
  forget(): void;
}

const CHECK_EVERY_MS = 1_000;
/** How many checks the hook stays on for code that has yet to learn of a loss. */
const CHECKS_AFTER_LOSS = 300;
/** Leases that are left to run out are never unlocked, so only the latest are kept. */
const MAX_LINGERING = 10_000;

const lingering = new Set<Lingering>();
let active = 0;
let idleChecks = 0;
let timer: ReturnType<typeof setInterval> | undefined;

export function claimStarted(): void {
  if (!timer) {
    enableHook();
    timer = runIn(undefined, () => setInterval(switchOffIfIdle, CHECK_EVERY_MS).unref());
  }
  active++;
  idleChecks = 0;
}

export function claimFinished(): void {
  active--;
}

export function linger(claim: Lingering): void {
  lingering.add(claim);
  // In bulk, as a Set is slow to give up its first item again and again.
  if (lingering.size >= 2 * MAX_LINGERING) for (const old of [...lingering].slice(0, MAX_LINGERING)) old.forget();
}

export function stopLingering(claim: Lingering): void {
  lingering.delete(claim);
}

function switchOffIfIdle(): void {
  if (active > 0 || ++idleChecks < 2) return;
  if (idleChecks < CHECKS_AFTER_LOSS && [...lingering].some(({ lost }) => lost)) return;
  clearInterval(timer);
  timer = undefined;
  disableHook();
}
