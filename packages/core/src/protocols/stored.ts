import type { Done, ReleaseMode, Update } from '../base/contracts.js';
import type { Call, Route, Script } from '../redis/script.js';
import type { Store } from '../redis/store.js';

/** What every protocol on Redis starts from: a name, and its key in a store. */
export abstract class Stored {
  protected readonly key: string;

  constructor(
    protected readonly store: Store,
    readonly name: string,
  ) {
    this.key = store.prefix + name;
  }

  protected get tagged(): string {
    return this.store.tagged(this.key);
  }

  protected sendUpdate(script: Script, keys: string[], call: Call, { confirm }: Update, done: Done): void {
    this.store.run(script, keys, call, confirm ? 'confirmed' : 'direct', done);
  }

  protected sendRelease(script: Script, keys: string[], call: Call, mode: ReleaseMode, done: Done): void {
    const route: Route = mode === 'announce' ? 'direct' : mode;
    this.store.run(script, keys, call, route, done);
  }
}
