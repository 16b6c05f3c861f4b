import { Redis } from 'ioredis';
import { parseRedisUrl } from 'keyhold';
import xxhash, { type XXHashAPI } from 'xxhash-wasm';
import { unavailable } from './error.js';
import { BloomFilter, type BloomRedis } from './filter.js';
import { shapeFor, type BloomSizing } from './format.js';

/** Options of {@link openBloomFilter}. */
export interface BloomFilterOptions extends BloomSizing {
  /** A URL, or the application's ioredis client, which the filter then sends on and never closes. */
  redis: string | BloomRedis;
  /** The key in Redis, after the ioredis client's `keyPrefix`. */
  name: string;
}

const OPTIONS = ['redis', 'name', 'expectedItems', 'falsePositiveRate'];
const TIMEOUT_MS = 5_000;

let hasher: Promise<XXHashAPI> | undefined;

/**
 * Opens the filter of that name, and creates it if there is none.
 * @throws `BLOOM_MISMATCH` if it has other parameters, and `BLOOM_CONFLICT` if the name holds other data.
 */
export async function openBloomFilter(options: BloomFilterOptions): Promise<BloomFilter> {
  checkOptions(options);
  const { redis, name } = options;
  const shape = shapeFor(options);
  const hash = await (hasher ??= xxhash());
  const own = typeof redis === 'string' ? await connect(redis, name) : undefined;
  const filter = new BloomFilter(name, shape, own ?? (redis as BloomRedis), hash, () => own?.disconnect());
  try {
    await filter.createIfAbsent();
    return filter;
  } catch (error) {
    await filter.close();
    throw error;
  }
}

function checkOptions(options: unknown): void {
  if (typeof options !== 'object' || options === null) {
    throw new TypeError(`openBloomFilter needs an object with ${OPTIONS.join(', ')}`);
  }
  const unknown = Object.keys(options).find((option) => !OPTIONS.includes(option));
  if (unknown) throw new TypeError(`Unknown option ${JSON.stringify(unknown)}; use ${OPTIONS.join(', ')}`);
  const { redis, name } = options as { redis?: string | Partial<BloomRedis & { status: unknown }>; name?: unknown };
  if (typeof name !== 'string' || name === '') throw new TypeError('name must be a string that is not empty');
  if (typeof redis !== 'string' && !(typeof redis?.eval === 'function' && typeof redis.status === 'string')) {
    throw new TypeError('redis must be a redis:// URL, or an ioredis Redis or Cluster');
  }
}

async function connect(url: string, name: string): Promise<Redis> {
  const redis = new Redis({
    ...parseRedisUrl(url),
    lazyConnect: true,
    enableReadyCheck: false,
    connectTimeout: TIMEOUT_MS,
    commandTimeout: TIMEOUT_MS,
  });
  // The cause of a failure is only in this event. A bad database number does not even fail `connect`.
  let failure: unknown;
  redis.on('error', (error) => (failure ??= error));
  await redis
    .connect()
    .then(() => redis.eval('return 1', 0))
    .catch((error: unknown) => (failure ??= error));
  if (!failure) return redis;
  redis.disconnect();
  throw unavailable(name, failure);
}
