import type { Contender, Context, Scenario, Timing, Trial } from './scenario.js';
import { Sites } from './sites.js';
import { best, lostAnUpdate, type Row } from './statistics.js';

/** The length of a heat, as a share of a measured run and its warm-up. */
const HEAT_PACE = 0.4;

export interface Result {
  scenario: Scenario;
  rows: Row[];
}

interface Entrant extends Row {
  trial: Trial;
}

function paced(context: Context, pace: number): Context {
  return { ...context, warmupMs: context.warmupMs * pace, runMs: context.runMs * pace };
}

async function runOnce(entrant: Entrant, context: Context): Promise<void> {
  try {
    entrant.outcomes.push(await entrant.trial.run(context));
  } catch (error) {
    entrant.error = error instanceof Error ? error.message : String(error);
    await entrant.trial.stop?.();
  }
}

/** Gives each configuration one short heat, whose figures only pick the winner. */
async function qualify({ trials, ...contender }: Contender, scenario: Scenario, context: Context): Promise<Entrant> {
  const entrants = trials.map((trial): Entrant => {
    return { ...contender, trial, configuration: trial.configuration, outcomes: [] };
  });
  if (entrants.length === 1) return entrants[0]!;
  for (const entrant of entrants) {
    await runOnce(entrant, paced(context, HEAT_PACE));
    await entrant.trial.stop?.();
  }
  const unsafe = entrants.find(lostAnUpdate);
  if (unsafe) return unsafe;
  const winner = best(entrants, scenario.metrics[0]) ?? entrants.find(({ error }) => !error) ?? entrants[0]!;
  return { ...winner, outcomes: [] };
}

export async function runScenario(scenario: Scenario, timing: Timing, profileDir?: string): Promise<Result> {
  const runs = scenario.once ? 1 : timing.runs;
  const context = paced({ ...timing, runs, sites: new Sites(), profileDir }, scenario.pace ?? 1);
  const entrants: Entrant[] = [];
  try {
    for (const contender of scenario.contenders) entrants.push(await qualify(contender, scenario, context));
    for (let run = 0; run < runs; run++) {
      // Every other round goes backwards, so that a drift in the machine's speed favours nobody.
      const order = (run % 2 === 0 ? entrants : entrants.toReversed()).filter(({ error }) => !error);
      if (scenario.together) await Promise.all(order.map((entrant) => runOnce(entrant, context)));
      else for (const entrant of order) await runOnce(entrant, context);
    }
    return { scenario, rows: entrants };
  } finally {
    for (const { trial } of entrants) await trial.stop?.();
    await context.sites.stop();
  }
}
