import type { Chapter } from '../support/scene.js';
import { exclusion } from './ownership-exclusion.js';
import { possession } from './ownership-possession.js';

/** The 13 ownership cases. */
export const ownership: Chapter = (it, kind) => {
  exclusion(it, kind);
  possession(it, kind);
};
