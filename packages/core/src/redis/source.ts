import { Redis, type Cluster, type RedisOptions } from 'ioredis';
import { quote } from '../base/errors.js';
import { typeOf } from '../base/options.js';

/**
 * An ioredis `Redis` (plain or Sentinel) or `Cluster`, version 5 or 6. It is described by shape, so that a client
 * from another copy of ioredis fits too.
 */
export interface IoredisClient {
  readonly options: object;
  duplicate(): unknown;
}

/** A `redis://` or `rediss://` URL, or the application's ioredis client. */
export type RedisSource = string | IoredisClient;

/** The client that our own connections copy their settings from. No command is ever sent on it. */
export function toTemplate(source: unknown, label: string): Redis | Cluster {
  if (typeof source === 'string') return new Redis({ ...parseRedisUrl(source, label), lazyConnect: true });
  const client = source as Partial<IoredisClient & { sendCommand: unknown; status: unknown }> | null | undefined;
  if (typeof client?.duplicate === 'function' && typeof client.status === 'string') return client as Redis | Cluster;
  throw new TypeError(`${label} must be a redis:// URL, or an ioredis Redis or Cluster; got ${typeOf(source)}`);
}

export const isCluster = (template: Redis | Cluster): template is Cluster => template.isCluster;

/** Equal for two clients whose settings alone show that they reach the same server. */
export function addressOf(template: Redis | Cluster): string {
  if (isCluster(template)) return JSON.stringify((template as unknown as { startupNodes: unknown }).startupNodes);
  const { host = '', port, path, sentinels, name } = template.options;
  const canonicalHost = /^(localhost|::1)$/i.test(host) ? '127.0.0.1' : host.toLowerCase();
  return JSON.stringify(sentinels ? [name, sentinels] : (path ?? [canonicalHost, port]));
}

/**
 * The ioredis options for a URL, read as keyhold reads it. ioredis's own parser takes `REDISS://` for plain text,
 * and any typo for a host name.
 * @param label What to call the URL in an error, which never shows the URL itself.
 */
export function parseRedisUrl(text: string, label = 'redis'): RedisOptions {
  const bad = (problem: string) => new TypeError(`${label} is not a valid Redis URL: ${problem}`);
  const trimmed = text.trim();
  if (!/^rediss?:\/\//i.test(trimmed)) throw bad('it must start with redis:// or rediss://');
  if (!URL.canParse(trimmed)) throw bad('check the host and port, and percent-encode the password');

  const { protocol, hostname, port, username, password, pathname, searchParams, hash } = new URL(trimmed);
  if (hash || /@/.test(pathname + searchParams.toString().replaceAll('%40', '@'))) {
    throw bad('percent-encode any #, / or ? in the password');
  }
  if (!hostname) throw bad('it has no host');
  const db = searchParams.get('db') ?? pathname.replace(/^\/|\/$/g, '');
  const family = searchParams.get('family') ?? '0';
  if (!/^\d*$/.test(db)) throw bad('the path must be a database number');
  if (!/^[046]$/.test(family)) throw bad('family must be 0, 4 or 6');
  for (const name of searchParams.keys()) {
    if (name !== 'db' && name !== 'family') throw bad(`pass an ioredis client to set ${quote(name)}`);
  }

  const decode = (part: string) => {
    try {
      return decodeURIComponent(part) || undefined;
    } catch {
      throw bad('write a % in the user name or password as %25');
    }
  };
  const host = hostname.replace(/^\[|\]$/g, '').toLowerCase();
  return {
    host,
    port: Number(port || 6379),
    db: Number(db),
    family: Number(family),
    username: decode(username),
    password: decode(password),
    // Hosted servers pick their certificate by SNI, which does not take an address.
    tls: protocol === 'rediss:' ? (/^[\d.]+$|:/.test(host) ? {} : { servername: host }) : undefined,
  };
}
