/** Every kind that has one name and can be held. */
export const KINDS = {
  lock: (client, name) => client.getLock(name),
  fenced: (client, name) => client.getFencedLock(name),
  fair: (client, name) => client.getFairLock(name),
  read: (client, name) => client.getReadWriteLock(name).readLock(),
  write: (client, name) => client.getReadWriteLock(name).writeLock(),
  semaphore: (client, name) => client.getSemaphore(name, 1),
};
