import { describeBehaviour } from './behaviour/describe.js';
import { fairBehaviour } from './behaviour/fair.js';
import { latchBehaviour } from './behaviour/latch.js';
import { mixingBehaviour } from './behaviour/mixing.js';
import { multiBehaviour } from './behaviour/multi.js';
import { readWriteBehaviour } from './behaviour/read-write.js';
import { semaphoreBehaviour } from './behaviour/semaphore.js';
import { useBackend } from './support.js';

describe.each(['single', 'sentinel', 'cluster', 'memory'])('%s', (backend) => {
  const world = useBackend(backend);

  describe('fair lock', () => fairBehaviour(world));
  describe('read-write lock', () => readWriteBehaviour(world));
  describe('multi-lock', () => multiBehaviour(world));
  describe('semaphore', () => semaphoreBehaviour(world));
  describe('latch', () => latchBehaviour(world));
  describe('two kinds on one name', () => mixingBehaviour(world));
  describe('client.describe', () => describeBehaviour(world));
});
