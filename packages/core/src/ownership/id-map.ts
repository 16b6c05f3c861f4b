const RECENT = 4096;

/**
 * A map from async ids, which only rise. Most entries go within moments, so the recent ones sit in a ring, where
 * adding, finding and removing take no hashing. One that is still there when its place is needed moves to a `Map`.
 */
export class IdMap<V> {
  readonly #ids = new Float64Array(RECENT);
  readonly #values = new Array<V | undefined>(RECENT).fill(undefined);
  readonly #older = new Map<number, V>();
  #newestOfOlder = -1;

  get(id: number): V | undefined {
    const place = id & (RECENT - 1);
    if (this.#ids[place] === id) return this.#values[place];
    return id > this.#newestOfOlder ? undefined : this.#older.get(id);
  }

  set(id: number, value: V): void {
    const place = id & (RECENT - 1);
    const present = this.#values[place];
    if (present !== undefined) {
      const presentId = this.#ids[place]!;
      this.#older.set(presentId, present);
      this.#newestOfOlder = Math.max(this.#newestOfOlder, presentId);
    }
    this.#ids[place] = id;
    this.#values[place] = value;
  }

  delete(id: number): void {
    const place = id & (RECENT - 1);
    if (this.#ids[place] === id) this.#values[place] = undefined;
    else this.#older.delete(id);
  }
}
