// How operations become script calls. lua/batch.lua is the other end.
import type { Call, Operation } from './script.js';

/** Operations per script call: few enough that Redis works on one chunk while Node handles the last. */
export const CHUNK = 64;

export function splitIntoCalls(operations: Operation[]): Operation[][] {
  const batches: Operation[][] = [];
  let batch: Operation[] | undefined;
  for (const operation of operations) {
    if (batch && batch.length < CHUNK && canShareCall(batch[0]!, operation)) batch.push(operation);
    else batches.push((batch = [operation]));
  }
  return batches;
}

function canShareCall(first: Operation, next: Operation): boolean {
  return first.script === next.script && first.slot === next.slot && !first.alone && !next.alone;
}

/** The arguments of the script call that runs a batch. */
export function encode(script: string, batch: readonly Operation[]): string[] {
  const args = [script, ''];
  for (const { keys } of batch) for (const key of keys) args.push(key);
  args[1] = String(args.length - 2);

  // Parsing JSON is a large part of Redis's work, so repeats are left out, and a lone operation may need none.
  const first = batch[0]!.call;
  if (batch.length === 1 && isText(first)) {
    for (let i = 0; i < first.length; i++) if (i !== 1) args.push(first[i] as string);
  } else {
    args.push(
      JSON.stringify(batch.map(({ call }, i) => (i > 0 && repeats(call, batch[i - 1]!.call) ? call[2] : call))),
    );
  }
  return args;
}

/** ARGV has only text, and the scripts rely on numbers and booleans arriving as such. */
const isText = (call: Call): boolean => call.every((arg, i) => i === 1 || typeof arg === 'string');

function repeats(call: Call, before: Call): boolean {
  if (call.length !== before.length || call.length < 3) return false;
  for (let i = 0; i < call.length; i++) if (i !== 2 && call[i] !== before[i]) return false;
  return true;
}
