import { EXIT } from '../exit.js';
import { print, printJson } from '../output.js';
import { createLocks, type GlobalOptions } from '../target.js';
import { lockDetails } from '../views.js';

export async function inspect(name: string, options: GlobalOptions): Promise<number> {
  await using client = createLocks(options);
  const lock = await client.describe(name);
  if (options.json) printJson(lock);
  else print(lock ? lockDetails(lock) : 'No lock is held under that name.');
  return lock ? EXIT.ok : EXIT.no;
}
