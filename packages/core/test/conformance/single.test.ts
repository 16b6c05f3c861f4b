import { startSingle } from '@keyhold/testkit';
import { onTopology } from '../support/backends.js';
import { KINDS } from '../support/kinds.js';
import { conform } from '../support/scene.js';
import { ON_REDIS } from './suite.js';

conform(onTopology(startSingle), KINDS, ON_REDIS);
