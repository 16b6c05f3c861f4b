/**
 * A map for entries that come and go with every acquisition. Under such churn a long-lived `Map` links each of its
 * discarded backing stores to the next, which drags every value into the old generation: a third of our CPU time.
 */
export class Table<K extends string | number, V> {
  readonly #entries = Object.create(null) as Record<K, V | undefined>;

  get(key: K): V | undefined {
    return this.#entries[key];
  }

  set(key: K, value: V): void {
    this.#entries[key] = value;
  }

  delete(key: K): void {
    // eslint-disable-next-line @typescript-eslint/no-dynamic-delete
    delete this.#entries[key];
  }

  values(): V[] {
    return Object.values(this.#entries) as V[];
  }
}
