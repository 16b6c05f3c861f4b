// What INFO says about a primary.
import { failure, ok, warning, type Finding } from './finding.js';

type Info = Partial<Record<string, string>>;

export function checkSettings(info: Info | undefined, failsOver: boolean): Finding[] {
  if (info) return [checkVersion(info), checkEviction(info), checkReplicas(info, failsOver)];
  const fix = 'allow INFO (ACL SETUSER <user> +info)';
  return [
    warning('eviction', 'unknown, as INFO is refused', `${fix}, or check that maxmemory-policy is noeviction`),
    warning(
      'replicas',
      'INFO is refused, so no replica confirms a grant',
      `${fix}, or set the client's replicas option`,
    ),
  ];
}

function checkVersion({ redis_version: version = 'unknown' }: Info): Finding {
  if (parseInt(version) < 6)
    return warning('version', `Redis ${version} cannot run keyhold list`, 'use Redis 6 or later');
  return ok('version', `Redis ${version}`);
}

function checkEviction({ maxmemory_policy: policy, maxmemory }: Info): Finding {
  const fix = 'CONFIG SET maxmemory-policy noeviction, and the same in redis.conf; or give locks a server of their own';
  if (policy === undefined) return warning('eviction', 'INFO does not give the policy', fix);
  if (policy === 'noeviction') return ok('eviction', policy);
  if (maxmemory === '0') return warning('eviction', `${policy} would evict locks, once maxmemory is set`, fix);
  // The volatile policies too, since every lock has a TTL.
  return failure('eviction', `${policy} can evict a held lock, and so let in a second holder`, fix);
}

function checkReplicas(info: Info, failsOver: boolean): Finding {
  if (info.role === 'slave') {
    return failure('replicas', 'this server is a replica', 'connect to its primary, or use --sentinel');
  }
  const replicas = Object.entries(info).filter(([field]) => /^slave\d+$/.test(field));
  if (replicas.length === 0) {
    return failsOver
      ? warning('replicas', 'none, so nothing can take over from this primary', 'add a replica')
      : ok('replicas', 'none; a restart can forget held locks, which fenced locks guard against');
  }
  const behind = replicas.filter(([, state = '']) => !/state=online.*lag=[0-2]$/.test(state)).length;
  if (behind > 0) {
    const detail = `${behind} of ${replicas.length} syncing or lagging, which can hold up grants`;
    return warning('replicas', detail, "see INFO replication, and the replicas' logs");
  }
  // INFO has this field only while min-replicas-to-write is on.
  if (info.min_slaves_good_slaves === undefined) {
    return warning(
      'replicas',
      `${replicas.length} online, but a primary that is cut off from them goes on accepting writes`,
      'CONFIG SET min-replicas-to-write 1 on every server, if you prefer refused locks to doubled ones',
    );
  }
  return ok('replicas', `${replicas.length} online, with min-replicas-to-write set`);
}
