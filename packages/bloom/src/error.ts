/**
 * - `BLOOM_MISMATCH`: the filter in Redis has other parameters, or another format version.
 * - `BLOOM_CONFLICT`: the name holds other data.
 * - `BLOOM_MISSING`: the filter was deleted or evicted after it was opened.
 * - `BLOOM_UNAVAILABLE`: Redis did not answer, or refused.
 */
export type BloomErrorCode = 'BLOOM_MISMATCH' | 'BLOOM_CONFLICT' | 'BLOOM_MISSING' | 'BLOOM_UNAVAILABLE';

/** Why a filter cannot be used. Bad arguments give a `TypeError` or `RangeError` instead. */
export class BloomError extends Error {
  override readonly name = 'BloomError';

  constructor(
    readonly code: BloomErrorCode,
    readonly filterName: string,
    problem: string,
  ) {
    super(`Bloom filter ${JSON.stringify(filterName)} ${problem}`);
  }
}

/** Keeps only the message: an ioredis error carries its command's arguments, which can include the password. */
export function unavailable(filterName: string, error: unknown): BloomError {
  // So does the message, from a server that lacks AUTH.
  const problem = (error as Error).message.replace(/, with args beginning with.*/s, '');
  return new BloomError('BLOOM_UNAVAILABLE', filterName, `is unavailable: ${problem}`);
}
