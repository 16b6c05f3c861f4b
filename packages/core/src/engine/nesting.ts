import type { LockKind } from '../base/contracts.js';
import { LockConflictError } from '../base/errors.js';
import { claimsNamed, type Context } from '../ownership/chain.js';
import type { Engine } from './engine.js';
import type { SingleStake } from './single-stake.js';
import type { Entry, Stake } from './stake.js';

/** Plain, fenced and fair locks are one hash in Redis, so they are one lock here. */
const FAMILIES: Record<LockKind, string> = {
  lock: 'lock',
  fenced: 'lock',
  fair: 'lock',
  read: 'read',
  write: 'write',
  semaphore: 'semaphore',
};

export const sameFamily = (a: LockKind, b: LockKind): boolean => FAMILIES[a] === FAMILIES[b];

const isSingle = (stake: Stake): stake is SingleStake => !stake.members;

/** The stakes of one client that some code owns under a name, innermost first. */
export function stakesIn(context: Context | undefined, engine: Engine, name: string): readonly Stake[] {
  const stakes: Stake[] = [];
  for (const { stake } of claimsNamed(context, name) as readonly Entry[])
    if (stake?.engine === engine) stakes.push(stake);
  return stakes;
}

/** The hold that a new call is nested in, if any. Throws if the call cannot be made from here. */
export function enclosingHold(context: Context | undefined, { engine, name, kind }: Stake): SingleStake | undefined {
  if (!context) return undefined;
  let reading = false;
  for (const outer of stakesIn(context, engine, name)) {
    if (!isSingle(outer) || (outer.state !== 'held' && outer.state !== 'lost')) continue;
    const { loss } = outer;
    if (loss && outer.simplyRanOut) continue;
    if (loss) throw loss;

    if (kind === 'write' && outer.kind === 'read') reading = true;
    else if (kind === 'fenced' && sameFamily(kind, outer.kind) && outer.token === undefined) {
      throw new LockConflictError(name, 'this code holds it without a token; take the fenced lock first');
    } else if (sameFamily(kind, outer.kind) || (kind === 'read' && outer.kind === 'write')) return outer;
    else throw new LockConflictError(name, `this code holds it as another kind of lock (${outer.kind})`);
  }
  if (reading) throw new LockConflictError(name, 'a reader cannot become the writer; take the write lock first');
  return undefined;
}
