import type { Redis } from 'ioredis';
import type { LockClient, LockDescription } from 'keyhold';
import { messageOf } from './exit.js';
import { unavailable } from './primaries.js';

export interface Found {
  locks: LockDescription[];
  /** How many keys the ACL did not let us read. */
  forbidden: number;
}

const PAGE = 1000;
const MAX_NAME_LENGTH = 4096;
const HOLDERS_SUFFIX = ':timeout';

/** Every held lock whose name starts with `prefix`, by name. SCAN only finds candidates: the core decides. */
export async function findLocks(
  client: LockClient,
  primaries: Redis[],
  keyPrefix: string,
  prefix: string,
): Promise<Found> {
  const start = keyPrefix + prefix;
  const pattern = start.replace(/[\\*?[\]]/g, '\\$&');
  const locks = new Map<string, LockDescription>();
  let forbidden = 0;

  async function consider(key: string): Promise<void> {
    const name = key.slice(keyPrefix.length);
    if (!key.startsWith(start) || name === '' || name.length > MAX_NAME_LENGTH) return;
    try {
      const lock = await client.describe(name);
      if (lock) locks.set(name, lock);
    } catch (error) {
      if (!/NOPERM.*\bkeys?\b|can't access at least one of the keys/.test(messageOf(error))) throw error;
      forbidden++;
    }
  }

  await Promise.all(
    primaries.flatMap((redis) => [
      scan(redis, 'hash', `${pattern}*`, (keys) => keys.map(consider)),
      scan(redis, 'zset', `*${pattern}*${HOLDERS_SUFFIX}`, (keys) => keys.flatMap(semaphoresOf).map(consider)),
    ]),
  );
  return { locks: [...locks.values()].sort((a, b) => (a.name < b.name ? -1 : 1)), forbidden };
}

/** The keys that a set of holders may belong to. It embeds one as `key`, `{key}` or `{tag}key`. */
function semaphoresOf(holders: string): string[] {
  const tagged = holders.slice(0, -HOLDERS_SUFFIX.length);
  return [...new Set([tagged, tagged.replace(/^\{(.*)\}$/s, '$1'), tagged.replace(/^\{\w+\}/, '')])];
}

/** Fetches each page while the one before it is being handled. */
async function scan(redis: Redis, type: string, match: string, handle: (keys: string[]) => Promise<void>[]) {
  const fetch = (cursor: string) =>
    redis.scan(cursor, 'MATCH', match, 'COUNT', PAGE, 'TYPE', type).catch((error: unknown) => {
      throw unavailable(error);
    });
  let [cursor, keys] = await fetch('0');
  while (cursor !== '0') [[cursor, keys]] = await Promise.all([fetch(cursor), Promise.all(handle(keys))]);
  await Promise.all(handle(keys));
}
