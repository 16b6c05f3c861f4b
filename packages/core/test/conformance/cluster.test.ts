import { startCluster } from '@keyhold/testkit';
import { onTopology } from '../support/backends.js';
import { KINDS } from '../support/kinds.js';
import { conform } from '../support/scene.js';
import { ON_REDIS } from './suite.js';

// A busy machine must not make a node count as down.
conform(
  onTopology(() => startCluster({ nodeTimeoutMs: 30_000 })),
  KINDS,
  ON_REDIS,
);
