import { Fault } from '../base/fault.js';
import { isDisabled } from './faults.js';
import type { Link } from './link.js';
import type { Replicas } from './replicas.js';

/** Calls back once enough replicas have all that was written on the link, or with why those writes do not count. */
export function confirm(link: Link, replicas: Replicas, done: (fault: Fault | undefined) => void): void {
  const { needed, hasSpare } = replicas;
  let outcome: Fault | undefined;
  const conclude = () =>
    done(!outcome || outcome.mayHaveRun ? outcome : new Fault('unknown', outcome.message, outcome));

  link.call('wait', [needed, replicas.waitTimeoutMs], (fault, count) => {
    if (fault) outcome = isDisabled(fault) && replicas.giveUp(fault) ? undefined : fault;
    else if ((count as number) < needed) {
      outcome = new Fault('unconfirmed', `${count as number} of the ${needed} replicas needed confirmed the write`);
    }
    if (!hasSpare) conclude();
  });
  if (!hasSpare) return;

  link.call('info', ['replication'], (fault, info) => {
    if (!fault) replicas.observe(info as string);
    else if (fault.transient) outcome ??= fault;
    if (replicas.mayBeFailingOver) outcome ??= new Fault('unconfirmed', 'a replica has just left, as in a failover');
    conclude();
  });
}
