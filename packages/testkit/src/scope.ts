/** What a topology has started, so that a set-up that fails half way leaves nothing running. */
export class Scope {
  readonly #started: Promise<{ stop(): unknown }>[] = [];

  add<T extends { stop(): unknown }>(starting: T | Promise<T>): Promise<T> {
    const started = Promise.resolve(starting);
    this.#started.push(started);
    return started;
  }

  async stop(): Promise<void> {
    const results = await Promise.allSettled(this.#started.splice(0));
    await Promise.all(results.map(async (result) => result.status === 'fulfilled' && (await result.value.stop())));
  }
}

/** Runs a set-up in a new scope, which is stopped if the set-up fails. */
export async function setUp<T>(build: (scope: Scope) => Promise<T>): Promise<T> {
  const scope = new Scope();
  try {
    return await build(scope);
  } catch (error) {
    await scope.stop();
    throw error;
  }
}
