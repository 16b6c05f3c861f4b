// What a primary lets this user do, found by trying it: ACL's own commands are seldom allowed.
import { randomUUID } from 'node:crypto';
import type { Redis } from 'ioredis';
import PROBE from '../../lua/probe.lua';
import { messageOf } from '../exit.js';
import { isRefusal, unavailable } from '../primaries.js';
import { failure, ok, warning, type Finding } from './finding.js';

type Refusal = [command: string, problem: string];

const MAX_KEY_TRIES = 10_000;
const NO_SUCH_SCRIPT = '0'.repeat(40);

/** What can be behind a refusal, and the fix for the commands that met it. */
const CAUSES: [RegExp, (commands: string[]) => string][] = [
  [/unknown (redis )?command/i, () => 'remove its rename-command line, or use a server that has it'],
  [/\bOOM\b/, () => 'free memory, or raise maxmemory'],
  [/READONLY/, () => 'connect to the primary'],
  [/NOREPLICAS/, () => 'bring the replicas back, or lower min-replicas-to-write'],
  [/channel/i, () => 'ACL SETUSER <user> &redisson_*'],
  [/NOPERM|can't run this|ACL/, (commands) => `ACL SETUSER <user> ${commands.map((name) => `+${name}`).join(' ')}`],
  [/^/, () => "see the server's log"],
];

/** It ends by subscribing, after which the connection is good for nothing else. */
export async function checkRights(redis: Redis, keyPrefix: string, clustered: boolean): Promise<Finding[]> {
  const refusalOf = (command: string, ...args: (string | number)[]) =>
    redis.call(command, args).then(
      () => undefined,
      (error: unknown) => {
        if (!isRefusal(error)) throw unavailable(error);
        return messageOf(error);
      },
    );
  const attempt = async (command: string, ...args: (string | number)[]): Promise<Refusal[]> => {
    const problem = await refusalOf(command, ...args);
    return problem === undefined || problem.startsWith('NOSCRIPT') ? [] : [[command, problem]];
  };
  const touch = (key: string) => refusalOf('eval', 'return 1', 1, key);

  const noScripts = await attempt('eval', 'return 1', 0);
  if (noScripts.length > 0) return explain('commands', failure, noScripts, 'no lock can work');

  // A cluster node serves only the keys of its own slots. A hash tag in the prefix leaves the others with no locks.
  const tagged = /^[^{]*\{[^}]+\}/.test(keyPrefix);
  let key: string;
  let problem: string | undefined;
  let tries = tagged ? 1 : MAX_KEY_TRIES;
  do {
    key = `${keyPrefix}keyhold-doctor:${randomUUID()}`;
    problem = await touch(key);
  } while (/^(MOVED|ASK) /.test(problem ?? '') && --tries > 0);
  if (tries === 0) return [ok('keys', 'this node serves no lock under the prefix')];
  if (problem) {
    const fix = `ACL SETUSER <user> ~${keyPrefix}*, or pass the application's --key-prefix`;
    return [failure('keys', problem, problem.startsWith('NOPERM') ? fix : 'see CLUSTER INFO and the log')];
  }

  const embedded = key.includes('{') ? key : `{${key}}`;
  const channel = `redisson_lock__channel:${embedded}`;
  const sideKeys = await Promise.all([touch(`${embedded}:timeout`), touch(`redisson_lock_token:${embedded}`)]);
  const probed = redis.eval(PROBE, 1, key, channel, clustered ? 'cluster' : 'single').catch((error: unknown) => {
    throw unavailable(error);
  });
  const [subscribe, ...entries] = (await probed) as string[];
  const inScripts = entries.flatMap((command, i): Refusal[] => (i % 2 === 0 ? [[command, entries[i + 1]!]] : []));
  const isPublish = ([command]: Refusal) => command.endsWith('publish');

  const needed = [...inScripts.filter((each) => !isPublish(each)), ...(await attempt('evalsha', NO_SUCH_SCRIPT, 0))];
  const wait = await attempt('wait', 0, 1);
  const waking = [...inScripts.filter(isPublish), ...(await attempt('ping')), ...(await attempt(subscribe!, channel))];

  const keys = sideKeys.some((refusal) => refusal?.startsWith('NOPERM'))
    ? warning(
        'keys',
        'side keys are refused, so only plain locks work',
        `ACL SETUSER <user> ~{${keyPrefix}* ~redisson_*`,
      )
    : ok('keys', 'locks and their side keys are allowed');
  return [
    ...explain('commands', failure, needed, 'locks need it', 'scripts, and all that they call, are allowed'),
    keys,
    ...explain('replicas', warning, wait, 'no replica confirms a grant'),
    ...explain('pub-sub', warning, waking, 'waiters can wake late', 'waiters are woken by message'),
  ];
}

/** One finding for each cause among the refusals. */
function explain(
  check: Finding['check'],
  report: typeof failure,
  refusals: Refusal[],
  effect: string,
  whenNone?: string,
): Finding[] {
  if (refusals.length === 0) return whenNone ? [ok(check, whenNone)] : [];
  return CAUSES.flatMap((cause) => {
    const met = refusals.filter(([, problem]) => CAUSES.find(([pattern]) => pattern.test(problem)) === cause);
    if (met.length === 0) return [];
    const commands = met.map(([command]) => command);
    return report(check, `${commands.join(', ').toUpperCase()} refused; ${effect} (${met[0]![1]})`, cause[1](commands));
  });
}
