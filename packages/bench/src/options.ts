import { parseArgs } from 'node:util';
import type { Scenario, Timing } from './scenario.js';
import { GROUPS } from './scenarios/index.js';
import { isRival } from './statistics.js';

const FULL: Timing = { runs: 3, warmupMs: 600, runMs: 600, graceMs: 150, scale: 1 };
const SMOKE: Timing = { runs: 1, warmupMs: 100, runMs: 200, graceMs: 150, scale: 0.05 };

export const USAGE = `Usage: npm run bench -- [options]

  --only a,b   run only these groups or scenarios
  --list       list the groups and scenarios
  --quick      keyhold and the usual best peer, one run: for tuning
  --smoke      every contender at a tiny size, to see that it runs
  --runs n     measured runs of each contender (default ${FULL.runs})
  --run-ms n   the length of a run, and of its warm-up (default ${FULL.runMs})
  --profile    write CPU profiles of keyhold's workers
  --write      rewrite docs/performance.md for the groups that ran`;

function positive(option: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (!/^[1-9]\d{0,5}$/.test(text)) throw new Error(`--${option} needs a whole number from 1 to 999999`);
  return Number(text);
}

/** Keeps ours, and for each target the first rival in its first configuration. */
function shorten(scenario: Scenario): Scenario {
  const { contenders, targets } = scenario;
  const rivals = targets.map((target) => contenders.find((contender) => isRival(contender, target)));
  return {
    ...scenario,
    contenders: contenders
      .filter((contender) => targets.length === 0 || contender.role === 'ours' || rivals.includes(contender))
      .map((contender) => ({ ...contender, trials: contender.trials.slice(0, 1) })),
  };
}

export function parseOptions(args: string[]) {
  const flag = { type: 'boolean' } as const;
  const text = { type: 'string' } as const;
  const { values } = parseArgs({
    args,
    options: {
      ...{ list: flag, quick: flag, smoke: flag, profile: flag, write: flag, help: flag },
      ...{ only: { ...text, multiple: true }, runs: text, 'run-ms': text },
    },
  });

  const names = values.only?.flatMap((list) => list.split(',')).map((name) => name.trim()) ?? Object.keys(GROUPS);
  const known = Object.entries(GROUPS).flatMap(([group, scenarios]) => [group, ...scenarios.map(({ id }) => id)]);
  for (const name of names) {
    if (!known.includes(name)) throw new Error(`No group or scenario is called ${JSON.stringify(name)}; see --list`);
    if (values.write && !(name in GROUPS)) throw new Error(`--write replaces whole groups, and ${name} is a scenario`);
  }
  if (values.write && (values.quick ?? values.smoke ?? values.profile)) {
    throw new Error('--write publishes full runs only, so not with --quick, --smoke or --profile');
  }

  const base = values.smoke ? SMOKE : FULL;
  const runMs = positive('run-ms', values['run-ms']);
  const runs = positive('runs', values.runs) ?? (values.quick ? 1 : base.runs);
  const groups = Object.entries(GROUPS)
    .map(([group, all]) => {
      const chosen = all.filter(({ id }) => names.includes(group) || names.includes(id));
      return { group, scenarios: values.quick ? chosen.map(shorten) : chosen };
    })
    .filter(({ scenarios }) => scenarios.length > 0);
  return { ...values, groups, timing: { ...base, runs, ...(runMs && { runMs, warmupMs: runMs }) } };
}
