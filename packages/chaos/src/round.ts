import { mkdir } from 'node:fs/promises';
import { Schedule } from './faults/schedule.js';
import { Fence } from './fence.js';
import { startFleet } from './fleet.js';
import { now, openRecorder, readHistory, type History } from './history.js';
import { recordLeftovers } from './leftovers.js';
import type { Mutant } from './mutants.js';
import { watchQueue } from './queue-watch.js';
import { STAGES, type TopologyName } from './stage.js';

export interface Round {
  topology: TopologyName;
  durationMs: number;
  seed: string;
  /** The built worker. */
  bundle: string;
  /** Where the history goes. */
  directory: string;
  mutant?: Mutant;
}

export interface Played {
  history: History;
  /** For how long workers contended under faults. */
  elapsedMs: number;
}

/** Starts servers and workers, injects faults until the time is up and the last has healed, and stops everything. */
export async function playRound({ topology, durationMs, seed, bundle, directory, mutant }: Round): Promise<Played> {
  await mkdir(directory);
  const record = openRecorder(directory);
  const { deployments, faults } = await STAGES[topology]();
  const fence = new Fence(record);
  const seats = await startFleet(deployments, { bundle, directory, seed, replicas: mutant?.replicas, fence, record });
  const stopWatching = topology === 'redlock' ? undefined : watchQueue(deployments[0]!, record);
  await Promise.all(seats.map((seat) => seat.call('countTimers', 'all')));

  const startedAt = now();
  const schedule = new Schedule(seed, seats, record, startedAt + durationMs);
  const only = Object.entries(faults).filter(([name]) => name === mutant?.fault);
  const [unhealed] = await Promise.all([
    schedule.runServerLane(only.length > 0 ? Object.fromEntries(only) : faults),
    ...(only.length > 0 ? [] : [schedule.runWorkerLane(0), schedule.runWorkerLane(1)]),
  ]);
  const elapsedMs = now() - startedAt;
  stopWatching?.();
  if (unhealed)
    console.log(`${topology}: a server fault did not heal, so leftovers are not checked: ${unhealed.message}`);
  else if (!mutant) await recordLeftovers(deployments, seats, record);

  await Promise.all(seats.map((seat) => seat.kill()));
  await Promise.all(deployments.map((deployment) => deployment.stop()));
  return { history: await readHistory(directory), elapsedMs };
}
