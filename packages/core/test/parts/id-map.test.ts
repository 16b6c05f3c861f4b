import fc from 'fast-check';
import { IdMap } from '../../src/ownership/id-map.js';

// Steps of about the ring's size make entries collide.
const gap = fc.oneof(fc.integer({ min: 1, max: 3 }), fc.integer({ min: 4094, max: 4098 }));
const step = fc.record({ gap, removes: fc.option(fc.nat()) });

test.each([1, 2 ** 31 - 5_000, 2 ** 40])('it answers as a Map does, with ids from %d', (firstId) => {
  const agrees = (steps) => {
    const [actual, expected, ids] = [new IdMap(), new Map(), []];
    for (const { gap, removes } of steps) {
      ids.push((ids.at(-1) ?? firstId) + gap);
      for (const map of [actual, expected]) {
        map.set(ids.at(-1), ids.length);
        if (removes !== null) map.delete(ids[removes % ids.length]);
      }
    }
    const asked = ids.flatMap((id) => [id, id + 1, id - 4096]);
    expect(asked.map((id) => actual.get(id))).toEqual(asked.map((id) => expected.get(id)));
  };
  fc.assert(fc.property(fc.array(step, { maxLength: 60, size: 'max' }), agrees), { seed: 1 });
});
