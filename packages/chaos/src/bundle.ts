import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { build, type Plugin } from 'esbuild';
import type { Mutant } from './mutants.js';

const pathOf = (relative: string): string => fileURLToPath(new URL(relative, import.meta.url));

/** Builds the worker, keyhold and ioredis into one file, so that nothing edited or rebuilt later affects the run. */
export async function bundleWorker(outfile: string, patch?: Mutant['patch']): Promise<void> {
  await build({
    entryPoints: [pathOf('worker/main.ts')],
    outfile,
    bundle: true,
    platform: 'node',
    target: 'node20',
    alias: { keyhold: pathOf('../../core/src/index.ts') },
    loader: { '.lua': 'text' },
    logLevel: 'silent',
    plugins: patch ? [patching(patch)] : [],
  });
}

function patching({ file, find, replacement }: NonNullable<Mutant['patch']>): Plugin {
  return {
    name: 'mutant',
    setup(bundler) {
      let applied = false;
      bundler.onLoad({ filter: file }, async ({ path }) => {
        const source = await readFile(path, 'utf8');
        applied ||= find.test(source);
        return { contents: source.replace(find, replacement), loader: 'ts' };
      });
      bundler.onEnd(() => {
        if (!applied) throw new Error(`The mutant no longer applies: no ${String(find)} in ${String(file)}`);
      });
    },
  };
}
