import type { LockKind } from '../base/contracts.js';
import { LockNotOwnerError } from '../base/errors.js';
import type { Fifo } from '../base/fifo.js';
import { currentContext, isLoose } from '../ownership/context.js';
import type { Engine } from './engine.js';
import { sameFamily, stakesIn } from './nesting.js';
import type { Stake } from './stake.js';

/** The hold that `unlock()` means: the caller's innermost, else the lock object's oldest loose one. */
export function findUnlockable(engine: Engine, name: string, kind: LockKind, ofObject: Fifo<Stake>): Stake | Error {
  let refusedAt = 0;
  let holdsOtherwise = false;
  for (const stake of stakesIn(currentContext(), engine, name)) {
    if (!sameFamily(kind, stake.kind) || stake.state === 'asking') continue;
    if (stake.state === 'refused') refusedAt = Math.max(refusedAt, stake.sequence);
    else if (stake.unlockable) return stake;
    else holdsOtherwise = true;
  }
  for (let stake = ofObject.first; stake; stake = stake.behind) {
    if (stake.sequence > refusedAt && isLoose(stake)) return stake;
  }

  if (holdsOtherwise) {
    return new LockNotOwnerError(
      name,
      'withLock, acquire or a multi-lock took it, and unlock() does not end those. Use hold.release()',
    );
  }
  if (refusedAt > 0) return new LockNotOwnerError(name, 'its attempt failed. Unlock only after tryLock gave true');
  return new LockNotOwnerError(
    name,
    ofObject.first
      ? 'another task holds it. To release from elsewhere, pass on the Hold that acquire() returns'
      : 'it was never locked here, or has been unlocked already. Unlock once, after an awaited lock() or a true tryLock()',
  );
}
