import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The Redisson releases that are tested, newest first. The benchmark runs the first. */
export const REDISSON_VERSIONS = ['4.8.0', '3.52.0'] as const;

const PROJECT = fileURLToPath(new URL('../java', import.meta.url));

/** Compiles the Java programs against one Redisson release. */
export function buildJava(version: string): Promise<void> {
  const args = ['--batch-mode', '--quiet', `-Dredisson.version=${version}`, 'compile'];
  return new Promise((resolve, reject) => {
    execFile('mvn', args, { cwd: PROJECT }, (error, output) => {
      if (error) reject(new Error(`The build needs Maven and JDK 17 or later: ${error.message}\n${output}`));
      else resolve();
    });
  });
}

/** The class path of a finished build. */
export async function classPathOf(version: string): Promise<string> {
  const target = join(PROJECT, 'target', version);
  return join(target, 'classes') + delimiter + (await readFile(join(target, 'classpath'), 'utf8'));
}
