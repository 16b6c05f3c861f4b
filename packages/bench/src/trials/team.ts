import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import type { Context, Outcome, Trial } from '../scenario.js';
import type { Site, SiteName } from '../sites.js';
import { type Endpoints, times, type Usage } from '../worker/setup.js';
import { installed, Worker } from '../workers.js';

/** It declares Node 22, so as a dependency it would make every install on Node 20 warn. */
export const UNIVERSAL_VERSION = '0.8.5';

export interface Placement extends Usage {
  site?: SiteName;
  processes?: number;
}

export interface Team {
  workers: Worker[];
  site: Site;
  /** Whether the processes are new, and so need warming up. */
  cold: boolean;
  /** Ends the processes. The next run gets new ones. */
  dismiss: () => Promise<unknown>;
}

export async function open(worker: Worker, usage: Usage, endpoints: Endpoints): Promise<void> {
  const moduleUrl =
    usage.library === 'redlock-universal'
      ? pathToFileURL(join(installed(usage.library, UNIVERSAL_VERSION, '--ignore-scripts'), 'dist/index.js')).href
      : undefined;
  await worker.call('open', { ...usage, ...endpoints, moduleUrl });
}

/** Gives `undefined` if `promise` takes longer than `ms`. */
export function within<T>(ms: number, promise: Promise<T>): Promise<T | undefined> {
  return Promise.race([promise, sleep(ms, undefined, { ref: false })]);
}

/** A trial whose processes have the library open, and stay from run to run. */
export function teamTrial(placement: Placement, measure: (team: Team, context: Context) => Promise<Outcome>): Trial {
  const { site: siteName = 'loopback', processes = 1, pipelining, retryMs } = placement;
  const workers: Worker[] = [];
  const dismiss = () => Promise.all(workers.splice(0).map((worker) => worker.stop()));
  return {
    configuration: [pipelining && 'auto-pipelined', retryMs && `retry ${retryMs} ms`].filter(Boolean).join(', '),
    stop: dismiss,
    async run(context) {
      const site = await context.sites.empty(siteName);
      const cold = workers.length === 0;
      if (cold) {
        const profileDir = placement.library.includes('keyhold') ? context.profileDir : undefined;
        workers.push(...times(processes, () => new Worker({ profileDir })));
        await Promise.all(workers.map((worker) => open(worker, placement, site.endpoints)));
        await site.fault?.();
      }
      return measure({ workers, site, cold, dismiss }, context);
    },
  };
}

/** A trial that gets a new process for each run, with no library open. */
export function probeTrial(
  measure: (worker: Worker, endpoints: Endpoints, context: Context) => Promise<Outcome>,
  findNode?: () => string,
): Trial {
  return {
    async run(context) {
      const { endpoints } = await context.sites.empty('loopback');
      const worker = new Worker({ execPath: findNode?.(), profileDir: context.profileDir });
      return measure(worker, endpoints, context).finally(() => worker.stop());
    },
  };
}
