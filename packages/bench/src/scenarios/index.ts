import type { Scenario } from '../scenario.js';
import { faults } from './faults.js';
import { forms } from './forms.js';
import { java } from './java.js';
import { kinds } from './kinds.js';
import { locks } from './locks.js';
import { scale } from './scale.js';
import { tools } from './tools.js';

/** Each group has a section of its own in docs/performance.md. */
export const GROUPS: Record<string, Scenario[]> = { locks, scale, forms, kinds, java, tools, faults };
