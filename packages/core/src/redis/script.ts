import { createHash } from 'node:crypto';
import batch from '../../lua/batch.lua';
import common from '../../lua/common.lua';
import type { Done } from '../base/contracts.js';

/** A set of Lua operations that can run in batches. */
export class Script {
  readonly source: string;
  readonly sha: string;

  constructor(...parts: string[]) {
    this.source = [common, ...parts, batch].join('\n');
    this.sha = createHash('sha1').update(this.source).digest('hex');
  }
}

/** An operation's name, its number of keys, and its arguments: one entry of the JSON that batch.lua reads. */
export type Call = readonly [name: string, keyCount: number, ...args: (string | number | boolean)[]];

/**
 * Which connection an operation takes while replicas confirm.
 * - `direct`: the one that never waits.
 * - `confirmed`: the one with WAIT. A positive answer counts only once the replicas have it.
 * - `hand-over`: ahead of the grant that follows it, unless a WAIT is in the way.
 * - `undo`: behind the grant that it undoes.
 */
export type Route = 'direct' | 'confirmed' | 'hand-over' | 'undo';

export class Operation {
  sentAt = 0;
  /** Set on a cluster. Only operations of one slot can share a script call. */
  slot = 0;
  /** Set once a call that it shared was refused as a whole. */
  alone = false;
  /** Set while it follows an ASK redirection. */
  asking = false;
  redirections = 0;

  constructor(
    readonly script: Script,
    readonly keys: readonly string[],
    readonly call: Call,
    readonly route: Route,
    readonly done: Done<never>,
  ) {}
}

/** The JSON that batch.lua reads. Parsing it is a large part of Redis's work, so repeats are left out. */
export function encode(batch: readonly Operation[]): string {
  return JSON.stringify(batch.map(({ call }, i) => (i > 0 && repeats(call, batch[i - 1]!.call) ? call[2] : call)));
}

function repeats(call: Call, before: Call): boolean {
  if (call.length !== before.length || call.length < 3) return false;
  for (let i = 0; i < call.length; i++) if (i !== 2 && call[i] !== before[i]) return false;
  return true;
}
