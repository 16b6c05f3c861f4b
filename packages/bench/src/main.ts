import { execFileSync } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { format } from 'prettier';
import { parseOptions, USAGE } from './options.js';
import { render } from './report.js';
import { type Result, runScenario } from './runner.js';
import { isBroken } from './statistics.js';
import { bundleWorker, ROOT } from './workers.js';

type Options = ReturnType<typeof parseOptions>;

function list({ groups }: Options): void {
  for (const { group, scenarios } of groups) {
    console.log([group, ...scenarios.map(({ id, title }) => `  ${id.padEnd(22)}${title}`)].join('\n'));
  }
}

function build({ groups }: Options): void {
  const folders = new Set([
    'core',
    ...groups.flatMap(({ scenarios }) => scenarios.flatMap(({ builds = [] }) => builds)),
  ]);
  const workspaces = [...folders].map((folder) => `--workspace=packages/${folder}`);
  execFileSync('npm', ['run', 'build', ...workspaces, '--', '--no-dts', '--silent'], { cwd: ROOT, stdio: 'pipe' });
  bundleWorker();
}

async function run(options: Options): Promise<void> {
  build(options);
  const profiles = options.profile && mkdtempSync(join(tmpdir(), 'keyhold-profiles-'));
  for (const { group, scenarios } of options.groups) {
    const results: Result[] = [];
    for (const scenario of scenarios) {
      const start = performance.now();
      const result = await runScenario(scenario, options.timing, profiles ? join(profiles, scenario.id) : undefined);
      results.push(result);
      console.log(await format(render(result), { parser: 'markdown' }));
      console.log(`${scenario.id} took ${Math.round((performance.now() - start) / 1_000)} s\n`);
      if (result.rows.some((row) => row.role === 'ours' && isBroken(row))) process.exitCode = 1;
    }
    if (options.write) await (await import('./page.js')).writeGroup(group, results);
  }
  if (profiles) console.log(`CPU profiles, one for each keyhold process: ${profiles}`);
}

try {
  const options = parseOptions(process.argv.slice(2));
  if (options.help) console.log(USAGE);
  else if (options.list) list(options);
  else await run(options);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 2;
}
