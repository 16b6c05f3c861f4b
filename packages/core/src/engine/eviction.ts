import type { Protocol } from '../base/contracts.js';
import type { Engine } from './engine.js';

/** Takes a lock away from these owners. Resolves to whether any of them still had it. */
export async function evict(engine: Engine, protocol: Protocol, owners: string[], timeoutMs: number): Promise<boolean> {
  if (owners.length === 0) return false;
  engine.revoke(protocol.name, new Set(owners), 'it was forcibly unlocked');
  const freed = owners.map(
    (owner) =>
      new Promise<boolean>((resolve, reject) => {
        engine.errands.run<number>(
          (done) => protocol.release(owner, 0, 'announce', done),
          (fault, held, mayHaveRunBefore) => {
            if (fault) reject(fault.toLockError(protocol.name));
            else resolve(held > 0 || mayHaveRunBefore);
          },
          0,
          Math.max(timeoutMs, 1),
        );
      }),
  );
  return (await Promise.all(freed)).includes(true);
}
