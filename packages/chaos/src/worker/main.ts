import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { connectTo } from '@keyhold/testkit/address';
import { createLockClient, createRedLockClient } from 'keyhold';
import { openRecorder } from '../history.js';
import { Peer, type FenceService, type WorkerConfig, type WorkerService } from '../messages.js';
import { Random } from '../random.js';
import { CALLS_PER_SECOND, COMMAND_TIMEOUT_MS, PERMITS, SEMAPHORE, WATCHDOG_TIMEOUT_MS } from '../settings.js';
import { Calls, CANCELLED } from './calls.js';
import { Contender } from './contender.js';
import { meetAtLatches } from './latches.js';
import { pacer } from './pacer.js';
import { allTargets, mutexTargets, quietRedLockTargets, quietTargets, type Target } from './targets.js';
import { watchTimers } from './timers.js';

const QUIET_TASKS = 192;

const { directory, seed, slot, addresses, replicas } = JSON.parse(process.argv[2]!) as WorkerConfig;
const record = openRecorder(directory);
const calls = new Calls(record);
const liveTimers = watchTimers();
process.on('unhandledRejection', (error) => {
  record({ type: 'problem', rule: 'unhandled rejection', detail: inspect(error) });
});

process.on('warning', (warning) => {
  record({ type: 'problem', rule: 'unexpected error', detail: inspect(warning) });
});

const nodes = addresses.map((address) => connectTo(address, { lazyConnect: true }));
const options = { watchdogTimeoutMs: WATCHDOG_TIMEOUT_MS, commandTimeoutMs: COMMAND_TIMEOUT_MS, replicas };
const fullClient = nodes.length === 1 ? createLockClient({ redis: nodes[0]!, ...options }) : undefined;
const client = fullClient ?? createRedLockClient({ nodes, ...options });
const finishing = new AbortController();
setMaxListeners(0, finishing.signal);

const service: WorkerService = {
  async meetPrimary(name) {
    const neighbour = client.getLock(`{${name}}:${process.pid}`);
    const visit = () =>
      calls.make(
        'withLock of a private lock',
        () => neighbour.withLock(() => true, { waitMs: 0 }),
        2 * COMMAND_TIMEOUT_MS,
      );
    for (const pauseMs of [WATCHDOG_TIMEOUT_MS / 3 + 100, 0]) {
      while (!(await visit())) await sleep(50);
      await sleep(pauseMs);
    }
  },
  cling(until) {
    contender.clingUntil = until;
  },
  async finish() {
    finishing.abort(CANCELLED);
    await Promise.all(tasks);
  },
  async useSemaphore() {
    await calls.make(
      'withLock of the idle semaphore',
      async () => fullClient?.getSemaphore(SEMAPHORE, PERMITS).withLock(() => true, { waitMs: 0 }),
      2 * COMMAND_TIMEOUT_MS,
    );
  },
  countTimers: (which) => liveTimers().filter((timer) => which === 'all' || timer.hasRef()).length,
  close: () => client.close(),
};
const runner = new Peer<FenceService>((message) => process.send!(message), service);
process.on('message', (message) => void runner.receive(message));

const random = new Random(seed);
const contender = new Contender(client, random, calls, record, runner);

async function keepContending(targets: Target[], pace: () => Promise<void>): Promise<void> {
  while (!finishing.signal.aborted) {
    await pace();
    await contender.contend(random.pick(targets));
  }
}

const contended = fullClient ? allTargets(fullClient) : mutexTargets(client, 'redlock');
const quiet = fullClient ? quietTargets(fullClient) : quietRedLockTargets(client);
// Each call goes to every node.
const paceContended = pacer(CALLS_PER_SECOND.contended / nodes.length, 40);
const paceQuiet = pacer(CALLS_PER_SECOND.quiet / nodes.length, 120);
const tasks = [
  ...contended.map((target) => keepContending([target], paceContended)),
  ...Array.from({ length: QUIET_TASKS }, () => keepContending(quiet, paceQuiet)),
];
if (fullClient) tasks.push(meetAtLatches(fullClient, slot, calls, record, finishing.signal));
