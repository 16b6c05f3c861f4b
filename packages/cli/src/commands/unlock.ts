import type { Lock, LockClient, LockDescription } from 'keyhold';
import { EXIT, Failure } from '../exit.js';
import { print, printJson } from '../output.js';
import { createLocks, type GlobalOptions } from '../target.js';
import { lockDetails } from '../views.js';

export interface UnlockOptions extends GlobalOptions {
  owner?: string;
}

export async function unlock(name: string, options: UnlockOptions): Promise<number> {
  await using client = createLocks(options);
  const lock = await client.describe(name);
  const wanted = options.owner?.trim();
  const holders = lock?.holders.filter(({ owner }) => owner === (wanted ?? owner)) ?? [];
  const [holder] = holders;
  const say = (text: string) => {
    if (!options.json) print(text);
  };

  let freed = false;
  if (!lock) say('No lock is held under that name.');
  else if (!holder) say(`${lockDetails(lock)}\n\nNothing freed: that owner does not hold it.`);
  else {
    say(`${lockDetails(lock, holders)}\n`);
    const { owner } = holder;
    if (holders.some((other) => other.owner !== owner)) {
      throw new Failure(EXIT.usage, `it has ${holders.length} holders: choose one with --owner`);
    }
    for (const side of sidesOf(client, lock)) freed = (await side.forceUnlock({ owner })) || freed;
    say(freed ? 'Freed.' : 'Nothing freed: that holder had gone by then.');
  }
  if (options.json) printJson({ name, freed, holder: holder ?? null });
  return freed ? EXIT.ok : EXIT.no;
}

/** Each kind has its own way to free a holder and to wake the waiters. */
function sidesOf(client: LockClient, { name, kind, permits }: LockDescription): Lock[] {
  switch (kind) {
    case 'lock':
    case 'fenced':
      return [client.getLock(name)];
    case 'fair':
      return [client.getFairLock(name)];
    case 'semaphore':
      return [client.getSemaphore(name, Math.max(permits!, 1))];
    case 'read':
    case 'write': {
      // A Java thread has one id for both sides.
      const both = client.getReadWriteLock(name);
      return [both.readLock(), both.writeLock()];
    }
  }
}
