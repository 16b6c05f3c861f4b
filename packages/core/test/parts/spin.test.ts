import { performance } from 'node:perf_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Spin } from '../../src/waiting/spin.js';

let time, clock;
beforeEach(() => {
  time = 1_000;
  clock = jest.spyOn(performance, 'now').mockImplementation(() => time);
});
afterEach(() => jest.restoreAllMocks());

/** A spin reads the clock in each turn of the event loop. */
async function isSpinning() {
  clock.mockClear();
  for (let turn = 0; turn < 5; turn++) await nextTurn();
  return clock.mock.calls.length >= 4;
}

/** Gives whether a hand-over that takes `ms` was spun through. */
async function handOver(spin, ms) {
  spin.start();
  const spun = await isSpinning();
  time += ms;
  await nextTurn();
  spin.stop();
  return spun;
}

test('a spin ends with the answer', async () => {
  const spin = new Spin();
  expect([await handOver(spin, 0.05), await isSpinning()]).toEqual([true, false]);
});

test('a spin ends after 0.1 ms without an answer', async () => {
  new Spin().start();
  time += 0.11;
  expect(await isSpinning()).toBe(false);
});

test('slow answers make spins rare, and quick ones bring them back', async () => {
  const spin = new Spin();
  const spunOf = async (count, ms) => {
    let spun = 0;
    for (let i = 0; i < count; i++) spun += Number(await handOver(spin, ms));
    return spun;
  };
  expect(await spunOf(100, 1)).toBe(7);
  await spunOf(50, 0.05);
  expect(await spunOf(20, 0.05)).toBe(20);
});
