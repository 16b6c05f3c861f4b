import { startSentinel } from '@keyhold/testkit';
import { onTopology } from '../support/backends.js';
import { KINDS } from '../support/kinds.js';
import { conform } from '../support/scene.js';
import { ON_REDIS } from './suite.js';

// A busy machine must not start a failover.
conform(
  onTopology(() => startSentinel({ downAfterMs: 30_000 })),
  KINDS,
  ON_REDIS,
);
