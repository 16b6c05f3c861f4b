export { BloomError, type BloomErrorCode } from './error.js';
export type { BloomFilter, BloomItem, BloomRedis } from './filter.js';
export type { BloomSizing } from './format.js';
export { openBloomFilter, type BloomFilterOptions } from './open.js';
