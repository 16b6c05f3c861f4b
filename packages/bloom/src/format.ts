// How a filter is sized and stored. The README describes the format; any change to it needs a new VERSION.

/** What a filter is sized for. */
export interface BloomSizing {
  /** How many distinct items it will hold. Beyond that, false positives exceed the rate. */
  expectedItems: number;
  /** The share of absent items that `contains` may report as present: from 1e-9 to 0.5, such as 0.01 for 1%. */
  falsePositiveRate: number;
}

export interface Shape extends BloomSizing {
  bits: number;
  hashes: number;
}

export const VERSION = 1;
export const HEADER_BYTES = 128;
const HEADER_BITS = HEADER_BYTES * 8;
/** A Redis string has at most 512 MiB. */
const MAX_BITS = 2 ** 32 - HEADER_BITS;

export function shapeFor({ expectedItems, falsePositiveRate }: BloomSizing): Shape {
  if (typeof expectedItems !== 'number' || typeof falsePositiveRate !== 'number') {
    throw new TypeError('expectedItems and falsePositiveRate must both be numbers');
  }
  if (!Number.isSafeInteger(expectedItems) || expectedItems < 1) {
    throw new RangeError(`expectedItems must be a positive integer; got ${expectedItems}`);
  }
  if (!(falsePositiveRate >= 1e-9 && falsePositiveRate <= 0.5)) {
    throw new RangeError(`falsePositiveRate must be from 1e-9 to 0.5, such as 0.01 for 1%; got ${falsePositiveRate}`);
  }
  const hashes = Math.round(-Math.log2(falsePositiveRate));
  const forRate = (-hashes * expectedItems) / Math.log1p(-(falsePositiveRate ** (1 / hashes)));
  // Double hashing gives two items all the same bits once in bits² pairs. Keep that to a fiftieth of the rate.
  const forCollisions = Math.sqrt((50 * expectedItems) / falsePositiveRate);
  const bits = Math.ceil(Math.max(forRate, forCollisions, 1024) / 8) * 8;
  if (bits > MAX_BITS) {
    throw new RangeError(
      `${expectedItems} items at a rate of ${falsePositiveRate} need ${Math.ceil(bits / 2 ** 23)} MiB, and a filter ` +
        'can have 512. Allow a higher rate, or spread the items over several filters',
    );
  }
  return { expectedItems, falsePositiveRate, bits, hashes };
}

export function headerOf({ expectedItems, falsePositiveRate, bits, hashes }: Shape): string {
  return `keyhold-bloom ${VERSION} ${expectedItems} ${falsePositiveRate} ${bits} ${hashes}`.padEnd(HEADER_BYTES);
}

/** Says what a key is, from a header that is not the caller's. `undefined` if it is no filter at all. */
export function describeHeader(header: string): string | undefined {
  const [, version, items, rate] = /^keyhold-bloom (\d+) (?:(\d+) ([\d.e-]+) )?/.exec(header) ?? [];
  if (version === undefined) return undefined;
  return Number(version) === VERSION && items && rate
    ? `expectedItems ${items} and falsePositiveRate ${rate}`
    : `format version ${version} (this package reads version ${VERSION})`;
}

/** Appends an item's bit offsets in the key, by enhanced double hashing (Dillinger and Manolios). */
export function pushOffsets(offsets: number[], hash: bigint, { bits, hashes }: Shape): void {
  const modulus = BigInt(bits);
  let position = Number(hash % modulus);
  let step = Number((hash / modulus) % modulus);
  for (let i = 1; i <= hashes; i++) {
    offsets.push(HEADER_BITS + position);
    position = (position + step) % bits;
    step += i;
  }
}
