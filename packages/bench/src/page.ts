import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { arch, availableParallelism, cpus, totalmem, type } from 'node:os';
import { join } from 'node:path';
import { ensureRedisBinary } from '@keyhold/testkit';
import { format, resolveConfig } from 'prettier';
import { drawChart } from './chart.js';
import { render } from './report.js';
import type { Result } from './runner.js';
import { PEERS } from './scenarios/contenders.js';
import { UNIVERSAL_VERSION } from './trials/team.js';
import { ROOT } from './workers.js';

const PAGE = join(ROOT, 'docs/performance.md');
const CHART = 'performance.svg';
const CHARTED_GROUP = 'locks';

function versionOf(name: string): string {
  if (name === 'redlock-universal') return UNIVERSAL_VERSION;
  const manifest = readFileSync(join(ROOT, 'node_modules', name, 'package.json'), 'utf8');
  return (JSON.parse(manifest) as { version: string }).version;
}

function environment(): string {
  const redis = /v=(\S+)/.exec(execFileSync(ensureRedisBinary(), ['--version'], { encoding: 'utf8' }))![1]!;
  const libraries = ['keyhold', 'ioredis', ...PEERS].map((name) => `${name} ${versionOf(name)}`);
  return (
    `Measured on ${availableParallelism()} cores (${arch()}, model: ${cpus()[0]!.model}) with ` +
    `${Math.round(totalmem() / 2 ** 30)} GB, ${type()}, Node ${process.versions.node}, Redis ${redis}, ` +
    `${libraries.join(', ')}.`
  );
}

/** Replaces what stands between a group's markers in docs/performance.md. */
export async function writeGroup(group: string, results: Result[]): Promise<void> {
  const page = readFileSync(PAGE, 'utf8');
  const [opening, closing] = [`<!-- bench:${group} -->`, `<!-- /bench:${group} -->`];
  const [from, to] = [page.indexOf(opening), page.indexOf(closing)];
  if (from < 0 || to < from) throw new Error(`${PAGE} needs ${opening} and, after it, ${closing}`);

  const parts = [environment(), ...results.map(render)];
  if (group === CHARTED_GROUP) {
    writeFileSync(join(PAGE, '..', CHART), await drawChart(results));
    parts.unshift(`![Median throughput of each library, with the range of its runs](${CHART})`);
  }
  const text = [page.slice(0, from) + opening, ...parts, page.slice(to)].join('\n\n');
  writeFileSync(PAGE, await format(text, { ...(await resolveConfig(PAGE)), filepath: PAGE }));
}
