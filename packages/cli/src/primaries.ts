import { Cluster, type Redis } from 'ioredis';
import { EXIT, Failure, messageOf } from './exit.js';
import { createRedis, type GlobalOptions } from './target.js';

/** Runs `fn` with a connection to every primary, for the commands that the core has no call for. */
export async function withPrimaries<T>(options: GlobalOptions, fn: (primaries: Redis[]) => Promise<T>): Promise<T> {
  const redis = createRedis(options);
  try {
    await connect(redis);
    if (redis instanceof Cluster) return await fn(redis.nodes('master'));
    await checkStandalone(redis);
    return await fn([redis]);
  } finally {
    redis.disconnect();
  }
}

export function unavailable(error: unknown): Failure {
  return new Failure(EXIT.unavailable, `Redis is unavailable: ${messageOf(error)}`);
}

/** The server's own refusal, as opposed to a connection that failed. */
export const isRefusal = (error: unknown): boolean => (error as Error).name === 'ReplyError';

/** The fields of INFO, or `undefined` if the server refuses it. */
export async function readInfo(redis: Redis): Promise<Partial<Record<string, string>> | undefined> {
  try {
    const lines = (await redis.info()).matchAll(/^(\w+):(.*)$/gm);
    return Object.fromEntries([...lines].map(([, field, value]) => [field!, value] as const));
  } catch (error) {
    if (isRefusal(error) && !messageOf(error).startsWith('NOAUTH')) return undefined;
    throw unavailable(error);
  }
}

async function connect(redis: Redis | Cluster): Promise<void> {
  // The cause of a failure is only in these events. A bad database number does not even fail `connect`.
  let failure: unknown;
  let nodeFailure: unknown;
  redis.on('error', (error: Error & { lastNodeError?: Error }) => (failure ??= error.lastNodeError ?? error));
  redis.on('node error', (error: Error) => (nodeFailure ??= error));
  await redis.connect().catch((error: unknown) => (failure = nodeFailure ?? failure ?? error));
  if (failure) throw unavailable(failure);
}

/** One node of a cluster would answer for its own keys only, and so hide the others. */
async function checkStandalone(redis: Redis): Promise<void> {
  const info = await readInfo(redis);
  const mode = info?.redis_mode ?? info?.server_mode;
  if (mode === 'cluster') throw new Failure(EXIT.usage, 'this is a node of a Cluster: add --cluster');
  if (mode === 'sentinel') throw new Failure(EXIT.usage, "this is a sentinel: add --sentinel <the primary's name>");
}
