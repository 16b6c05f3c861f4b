import { inMemory } from '../support/backends.js';
import { KINDS } from '../support/kinds.js';
import { conform } from '../support/scene.js';
import { EVERYWHERE } from './suite.js';

conform(inMemory, KINDS, EVERYWHERE);
