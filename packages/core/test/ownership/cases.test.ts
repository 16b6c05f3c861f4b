import { AsyncLocalStorage, createHook } from 'node:async_hooks';
import { startSingle } from '@keyhold/testkit';
import { ownership } from '../conformance/ownership.js';
import { onTopology } from '../support/backends.js';
import { PLAIN } from '../support/kinds.js';
import { conform } from '../support/scene.js';

const runCases = () => conform(onTopology(startSingle), [PLAIN], { ownership });

describe('as the only user of async hooks', runCases);

describe('while a tracer and an AsyncLocalStorage switch on and off', () => {
  const ignore = () => {};
  const tracer = createHook({ init: ignore, before: ignore, after: ignore, destroy: ignore, promiseResolve: ignore });
  const storage = new AsyncLocalStorage();
  const switches = [
    () => tracer.enable(),
    () => storage.enterWith('x'),
    () => tracer.disable(),
    () => storage.disable(),
  ];
  let flips = 0;
  let timer;

  beforeAll(() => {
    timer = setInterval(() => switches[flips++ % switches.length](), 1);
  });
  afterAll(() => {
    clearInterval(timer);
    tracer.disable();
    storage.disable();
    expect(flips).toBeGreaterThan(switches.length);
  });
  runCases();
});
