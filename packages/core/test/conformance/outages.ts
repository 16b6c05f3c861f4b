import { once } from 'node:events';
import { aborted, codeOf, failureOf, LONG, staysPending } from '../support/async.js';
import { FORMS } from '../support/forms.js';
import type { Chapter } from '../support/scene.js';

export const outages: Chapter = (it, kind) => {
  it('every call gives LOCK_UNAVAILABLE, never "busy"', async ({ newSeverableClient, make, members }) => {
    const { client, cut } = await newSeverableClient({ commandTimeoutMs: 120 });
    const lock = make(client);
    cut();
    const calls = [lock.tryLock(), lock.tryLock(20), lock.tryAcquire(), lock.isLocked(), lock.forceUnlock()];
    for (const error of await Promise.all(calls.map(failureOf))) {
      expect(error).toMatchObject({ code: 'LOCK_UNAVAILABLE', cause: expect.any(Error) });
      expect(members).toContain(error.lockName);
    }
  });

  it('a call rides out an outage within its time', async ({ newSeverableClient, make }) => {
    const { client, cut, heal } = await newSeverableClient({ commandTimeoutMs: 10_000 });
    cut();
    const call = FORMS.tryLock(make(client), () => 'in');
    expect(await staysPending(call)).toBe(true);
    heal();
    expect(await call).toBe('in');
  });

  it('a holder hears of failed renewals, and then of its loss before a rival gets in', async (scene) => {
    const { client, cut, heal } = await scene.newSeverableClient({ watchdogTimeoutMs: 1_200 });
    const hold = await scene.make(client).acquire();
    const { signal } = hold;
    const failed = once(client, 'renewFailed');
    cut();
    const toldFirst = FORMS.withLock(scene.rival, () => hold.signal.aborted);
    expect(await failed).toMatchObject([{ kind: kind.reportedAs, error: { code: 'LOCK_UNAVAILABLE' } }]);
    await aborted(signal);
    expect(await toldFirst).toBe(true);
    heal();
    expect(await codeOf(hold.release())).toBe('LOCK_LOST');
  });

  it('withLock resolves if only its release fails, and the release goes on later', async (scene) => {
    const { client, cut, heal } = await scene.newSeverableClient({ commandTimeoutMs: 1_200 });
    const other = await scene.make(client, `${scene.name}:other`).acquire({ leaseMs: LONG });
    let release;
    const work = () => {
      cut();
      release = codeOf(other.release());
      return 'done';
    };
    expect(await scene.make(client).withLock(work, { leaseMs: LONG })).toBe('done');
    expect(await release).toBe('LOCK_UNAVAILABLE');
    heal();
  });
};
