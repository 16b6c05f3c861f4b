import { createHash } from 'node:crypto';
import batch from '../../lua/batch.lua';
import common from '../../lua/common.lua';
import type { Done } from '../base/contracts.js';

/** A set of Lua operations that can run in batches. */
export class Script {
  readonly #single: Source;
  readonly #clustered: Source;

  constructor(...parts: string[]) {
    this.#single = sourceOf(['local clustered = false', common, ...parts, batch]);
    this.#clustered = sourceOf(['local clustered = true', common, ...parts, batch]);
  }

  source(clustered: boolean): Source {
    return clustered ? this.#clustered : this.#single;
  }
}

interface Source {
  readonly text: string;
  readonly sha: string;
}

function sourceOf(parts: string[]): Source {
  const text = parts.join('\n');
  return { text, sha: createHash('sha1').update(text).digest('hex') };
}

/** An operation's name, its number of keys, and its arguments. */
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
