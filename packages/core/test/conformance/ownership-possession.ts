import { EventEmitter } from 'node:events';
import { eventually } from '@keyhold/testkit';
import pDefer from 'p-defer';
import { aborted, codeOf, failureOf, PATIENT, SHORT, sleep, staysPending } from '../support/async.js';
import { FORMS } from '../support/forms.js';
import type { Chapter } from '../support/scene.js';

/** Runs a generator the way that compilers run an async function for old targets. */
function drive(generator) {
  return new Promise((resolve, reject) => {
    const step = (method) => (input) => {
      const { done, value } = generator[method](input);
      if (done) resolve(value);
      else Promise.resolve(value).then(step('next'), step('throw')).catch(reject);
    };
    step('next')(undefined);
  });
}

const lockInHelper = async (lock, leaseMs?) => {
  await lock.lock(leaseMs);
};
const runsOut = (lock) => eventually(() => !lock.isHeldByCurrentContext());

/** Ownership cases 8 to 13: which code has a hold, and may unlock it. */
export const possession: Chapter = (it) => {
  const notOwner = (advice) => ({ code: 'LOCK_NOT_OWNER', message: expect.stringMatching(advice) });

  it('8. unlock after a failed tryLock leaves the holder alone', async ({ lock, opponent, elsewhere }) => {
    await opponent.lock();
    await elsewhere(async () => {
      expect(await lock.tryLock()).toBe(false);
      expect(await failureOf(lock.unlock())).toMatchObject(notOwner(/tryLock gave true|a true tryLock/));
    });
    await opponent.unlock();
  });

  it('8. a second unlock leaves the next holder alone', async ({ lock, elsewhere }) => {
    await lock.lock();
    await lock.unlock();
    expect(await failureOf(lock.unlock())).toMatchObject(notOwner(/unlocked already/));
    const unlockAgain = pDefer();
    const next = elsewhere(() => FORMS.lock(lock, () => unlockAgain.promise));
    await eventually(() => lock.isLocked());
    expect(await codeOf(lock.unlock())).toBe('LOCK_NOT_OWNER');
    unlockAgain.resolve();
    await next;
  });

  it('8. unlock from another task leaves the holder alone', async ({ lock, rival, elsewhere }) => {
    await lock.lock();
    await sleep(1);
    const error = await elsewhere(() => sleep(1).then(() => failureOf(lock.unlock())));
    expect(error).toMatchObject({ ...notOwner(/another task holds it/), lockName: lock.name });
    expect(await rival.tryLock()).toBe(false);
    await lock.unlock();
  });

  const continuations = {
    async 'awaited later'(lock, owned) {
      const answer = lock.tryLock();
      await eventually(() => lock.isLocked());
      expect(lock.getHoldCount()).toBe(0);
      await answer;
      return owned();
    },
    'continued by then': (lock, owned) => lock.tryLock().then(owned),
    'continued by a chain of thens': (lock, owned) => lock.tryLock().then(Boolean).then(owned),
    async 'awaited through catch'(lock, owned) {
      await lock.tryLock().catch(() => false);
      return owned();
    },
    async 'awaited through finally'(lock, owned) {
      await lock.tryLock().finally(() => sleep(1));
      return owned();
    },
    'awaited by compiled code': (lock, owned) =>
      drive(
        (function* () {
          yield lock.tryLock();
          yield sleep(1);
          return yield owned();
        })(),
      ),
  };
  for (const [how, continued] of Object.entries(continuations)) {
    it(`9. a result that is ${how} gives ownership`, async ({ lock }) => {
      const owned = async () => {
        const counts = [lock.getHoldCount(), await FORMS.tryLock(lock, () => lock.getHoldCount())];
        await lock.unlock();
        return counts;
      };
      expect(await continued(lock, owned)).toEqual([1, 2]);
    });
  }

  it("9. awaiting a holder's deferred gives no ownership", async ({ lock }) => {
    let deferred;
    const holder = FORMS.lock(lock, () => (deferred = pDefer()).promise.then(() => sleep(20)));
    await eventually(() => deferred !== undefined);
    deferred.resolve();
    await deferred.promise;
    expect(lock.getHoldCount()).toBe(0);
    await holder;
  });

  it('10. a hold that a helper left is loose: only its object unlocks it', async (scene) => {
    const { lock, opponent, make, client } = scene;
    await lockInHelper(lock);
    expect(lock.getHoldCount()).toBe(0);
    expect(await opponent.tryAcquire()).toBeNull();
    expect(await codeOf(make(client).unlock())).toBe('LOCK_NOT_OWNER');
    await lock.unlock();
    expect(await codeOf(lock.unlock())).toBe('LOCK_NOT_OWNER');
  });

  it('10. holds from Promise.all are loose', async ({ lock, make, client, name }) => {
    const second = make(client, `${name}:second`);
    await Promise.all([lock.lock(), second.lock()]);
    expect([lock.getHoldCount(), second.getHoldCount()]).toEqual([0, 0]);
    await Promise.all([lock.unlock(), second.unlock()]);
  });

  it('10. a caller whose own attempt failed cannot unlock a loose hold', async ({ opponent, elsewhere }) => {
    await lockInHelper(opponent);
    await elsewhere(async () => {
      expect(await opponent.tryLock()).toBe(false);
      expect(await codeOf(opponent.unlock())).toBe('LOCK_NOT_OWNER');
    });
    await opponent.unlock();
  });

  it("11. an unlock after the lease ran out leaves the object's next holder alone", async ({ lock, elsewhere }) => {
    await lock.lock(SHORT);
    await runsOut(lock);
    const [entered, leave] = [pDefer(), pDefer()];
    const next = elsewhere(() => FORMS.lock(lock, () => (entered.resolve(), leave.promise)));
    await entered.promise;
    expect(await codeOf(lock.unlock())).toBe('LOCK_LOST');
    expect(await lock.isLocked()).toBe(true);
    leave.resolve();
    await next;
  });

  it('11. the same holds when helpers took both holds', async ({ lock, rival, elsewhere }) => {
    await lockInHelper(lock, SHORT);
    await rival.withLock(() => {}, { waitMs: PATIENT });
    await elsewhere(() => lockInHelper(lock));
    expect(await codeOf(lock.unlock())).toBe('LOCK_LOST');
    expect(await lock.isLocked()).toBe(true);
    await elsewhere(() => lock.unlock());
  });

  it('12. no form re-enters a lock that was taken away', async ({ lock }) => {
    await lock.lock();
    await lock.forceUnlock();
    for (const nested of Object.values(FORMS)) expect(await codeOf(nested(lock, () => {}))).toBe('LOCK_LOST');
    expect(await codeOf(lock.unlock())).toBe('LOCK_LOST');
  });

  it('12. re-entry fails after the lease of an acquire ran out', async ({ lock }) => {
    const hold = await lock.acquire({ leaseMs: SHORT });
    await aborted(hold.signal);
    expect(await codeOf(lock.tryLock(PATIENT))).toBe('LOCK_LOST');
    expect(await codeOf(hold.release())).toBe('LOCK_LOST');
  });

  it('12. after a tryLock or lock lease simply ran out, the same code acquires afresh', async ({ lock }) => {
    expect(await lock.tryLock(0, SHORT)).toBe(true);
    await runsOut(lock);
    await lock.lock(SHORT);
    await runsOut(lock);
    expect(await lock.tryLock(PATIENT)).toBe(true);
    expect(lock.getHoldCount()).toBe(1);
    await lock.unlock();
    expect(await codeOf(lock.unlock())).toBe('LOCK_LOST');
  });

  it('13. background work and listeners inherit the hold', async ({ lock }) => {
    const reenter = () => lock.withLock(() => lock.getHoldCount(), { waitMs: 0 });
    await FORMS.lock(lock, async () => {
      expect(await new Promise((resolve) => setTimeout(() => resolve(reenter()), 1))).toBe(2);
      expect(await new Promise((resolve) => new EventEmitter().on('x', () => resolve(reenter())).emit('x'))).toBe(2);
    });
  });

  it('13. detached work owns nothing, and waits like anyone', async ({ lock, opponent, client }) => {
    await lock.lock();
    expect(client.detached(() => lock.getHoldCount())).toBe(0);
    expect(await client.detached(() => sleep(1).then(() => opponent.tryLock()))).toBe(false);
    expect(await client.detached(() => codeOf(sleep(1).then(() => lock.unlock())))).toBe('LOCK_NOT_OWNER');
    const background = client.detached(() => opponent.withLock(() => opponent.getHoldCount()));
    expect([await staysPending(background), lock.getHoldCount()]).toEqual([true, 1]);
    await lock.unlock();
    expect(await background).toBe(1);
  });
};
