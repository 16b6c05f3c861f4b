import { createLockClient, createRedLockClient, type Lock } from 'keyhold';
import { connect, type Form, type Guard, type Kind, type Library, membersOf, type Setup, times } from './setup.js';

const WAIT_MS = 30_000;

const withLock =
  (lock: Lock): Guard =>
  (section) =>
    lock.withLock(section);

const FORMS: Record<Form, (lock: Lock) => Guard> = {
  withLock,
  fenced: withLock,
  nested: (lock) => (section) => lock.withLock(() => lock.withLock(section)),
  tryLock: (lock) => async (section) => {
    if (!(await lock.tryLock(WAIT_MS))) throw new Error(`${lock.name} stayed busy`);
    await section();
    await lock.unlock();
  },
  acquire: (lock) => async (section) => {
    const hold = await lock.acquire();
    await section();
    await hold.release();
  },
};

export function open(setup: Setup): Library {
  const { form = 'withLock', kind = 'plain', size = 1 } = setup;
  const nodes = connect(setup);
  const client = createLockClient({ redis: nodes[0] });
  // A client connects on first use, so the one that goes unused costs nothing.
  const plain = nodes.length > 1 ? createRedLockClient({ nodes }) : client;
  const use = FORMS[form];

  const guards: Record<Kind, Library['guard']> = {
    plain: (name) => use(form === 'fenced' ? client.getFencedLock(name) : plain.getLock(name)),
    fair: (name) => use(client.getFairLock(name)),
    'read-write': (name, reads) => use(client.getReadWriteLock(name)[reads ? 'readLock' : 'writeLock']()),
    multi: (name) => use(client.getMultiLock(membersOf(name, size))),
    semaphore: (name) => use(client.getSemaphore(name, size)),
    latch(name) {
      const latch = client.getCountDownLatch(name);
      return async (section) => {
        await latch.trySetCount(size);
        await Promise.all([...times(size, () => latch.wait()), ...times(size, () => latch.countDown())]);
        await section();
      };
    },
    several(name) {
      const members = membersOf(name, size).map((member) => use(client.getLock(member)));
      return async (section) => {
        await Promise.all(members.map((guard) => guard(() => undefined)));
        await section();
      };
    },
  };
  return {
    guard: guards[kind],
    attend: (name, waitMs, section) => client.getLock(name).withLock(({ signal }) => section(signal), { waitMs }),
  };
}
