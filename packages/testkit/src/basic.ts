import { findRedisBinary } from './binary.js';
import { startRedis } from './server.js';

/** A server that may be in a container, so it offers no signals or restarts. */
export interface BasicRedis {
  readonly url: string;
  stop(): Promise<void>;
}

/** Starts one plain server: from PATH, else in a container where a Docker engine runs, else after installing Redis. */
export async function startBasicRedis(): Promise<BasicRedis> {
  if (findRedisBinary() || !(await hasContainerRuntime())) return startRedis();
  const { RedisContainer } = await import('@testcontainers/redis');
  const container = await new RedisContainer('redis:7-alpine').start();
  return {
    url: container.getConnectionUrl(),
    async stop() {
      await container.stop();
    },
  };
}

async function hasContainerRuntime(): Promise<boolean> {
  try {
    const { getContainerRuntimeClient } = await import('testcontainers');
    await getContainerRuntimeClient();
    return true;
  } catch {
    return false;
  }
}
