// Who owns a hold: the code that runs after the `await` that acquired it, and all that this code starts.
//
// AsyncLocalStorage.enterWith cannot express that. It writes to the caller's context, which sibling tasks and
// long-lived timers share, and so lets two tasks in at once. This hook never writes there: it adds the hold to
// the promise that continues from the grant.
import { createHook, executionAsyncId, executionAsyncResource } from 'node:async_hooks';
import pDefer, { type DeferredPromise } from 'p-defer';
import { claimsNamed, withClaim, type Claim, type Context } from './chain.js';
import { IdMap } from './id-map.js';
import { Trail } from './trail.js';

const CONTEXT = Symbol('keyhold.context');
const TRAIL = Symbol('keyhold.trail');

interface Carrier {
  [CONTEXT]?: Context | undefined;
  [TRAIL]?: Trail;
}

/** Async id → claim, for each grant and each promise that continues from one. */
const grants = new IdMap<Claim>();
let newestPromiseId = 0;

const hook = createHook({
  init(id: number, type: string, triggerId: number, resource: Carrier) {
    const current: Carrier = executionAsyncResource();
    let context = current[CONTEXT];
    if (type !== 'PROMISE') {
      // Other resources are reused, and must not keep the context of their last use.
      resource[CONTEXT] = context;
      return;
    }

    newestPromiseId = id;
    const currentId = executionAsyncId();
    // Otherwise it has no parent. Taken for a grant, it would give the lock to whoever awaits a holder's deferred.
    if (triggerId !== currentId) {
      let trail = current[TRAIL]?.advance(current, currentId, resource);
      const claim = grants.get(triggerId);
      if (claim) {
        context = claim.heirs ? including(context, claim) : withClaim(context, claim);
        if (claim.mayComeLoose) trail = claim.heirs = new Trail(id, claim.heirs, resource, trail);
        else claim.heirs = new Trail(id, claim.heirs);
        grants.set(id, claim);
      }
      if (trail) resource[TRAIL] = trail;
    }
    if (context) resource[CONTEXT] = context;
  },
});

export function enableHook(): void {
  hook.enable();
  newestPromiseId = 0;
  pDefer();
  if (newestPromiseId === 0) {
    hook.disable();
    throw new Error('keyhold cannot tell who owns a lock here: it needs async_hooks to report native promises');
  }
}

export function disableHook(): void {
  hook.disable();
}

/** The promise that a call returns. It must reach the caller as it is: a wrapper's `await` would take the hold. */
export function openGrant<T>(claim: Claim): DeferredPromise<T> {
  const grant = pDefer<T>();
  claim.grantId = newestPromiseId;
  grants.set(newestPromiseId, claim);
  return grant;
}

export function closeGrant(claim: Claim): void {
  if (claim.grantId === 0) return;
  grants.delete(claim.grantId);
  for (let heir = claim.heirs; heir; heir = heir.sibling) grants.delete(heir.id);
  claim.grantId = 0;
  claim.heirs = undefined;
}

/** Whether nothing awaited the grant, or all that did has finished. */
export function isLoose(claim: Claim): boolean {
  for (let heir = claim.heirs; heir; heir = heir.sibling) if (!heir.ended) return false;
  return true;
}

export function currentContext(): Context | undefined {
  return (executionAsyncResource() as Carrier)[CONTEXT];
}

export function including(context: Context | undefined, claim: Claim): Context | undefined {
  return claimsNamed(context, claim.name).includes(claim) ? context : withClaim(context, claim);
}

/** Gives `fn`, and all that it starts, exactly this context. */
export function runIn<T>(context: Context | undefined, fn: () => T): T {
  const current: Carrier = executionAsyncResource();
  const outer = current[CONTEXT];
  current[CONTEXT] = context;
  try {
    return fn();
  } finally {
    current[CONTEXT] = outer;
  }
}
