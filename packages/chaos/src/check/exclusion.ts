import type { Held, History } from '../history.js';
import { PERMITS } from '../settings.js';
import { violation, type Violation } from './violation.js';

/** Sweeps each lock's holds in order of grant. A multi-lock counts as a hold of each member. */
export function* checkExclusion({ held }: History): Generator<Violation> {
  const current = new Map<string, Held[]>();
  for (const hold of held) {
    for (const lock of hold.locks) {
      const present = (current.get(lock) ?? []).filter(({ until }) => until > hold.from);
      current.set(lock, [...present, hold]);
      const rivals = present.filter(
        ({ holder, kind }) => holder !== hold.holder && !(kind === 'read' && hold.kind === 'read'),
      );
      const places = hold.kind === 'semaphore' ? PERMITS : 1;
      if (new Set(rivals.map(({ holder }) => holder)).size >= places)
        yield violation('two holders', `${lock} had too many holders at ${hold.from}`, ...rivals, hold);
    }
  }
}
