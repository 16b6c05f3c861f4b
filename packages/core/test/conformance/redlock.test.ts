import { onFiveServers } from '../support/backends.js';
import { REDLOCK_KINDS } from '../support/kinds.js';
import { conform } from '../support/scene.js';
import { ON_REDIS } from './suite.js';

conform(onFiveServers, REDLOCK_KINDS, ON_REDIS);
