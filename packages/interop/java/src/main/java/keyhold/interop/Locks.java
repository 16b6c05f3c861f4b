package keyhold.interop;

import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;

final class Locks {
  /** Redisson's lock for one of keyhold's kinds. */
  static RLock of(RedissonClient redisson, String kind, String name) {
    return switch (kind) {
      case "lock" -> redisson.getLock(name);
      case "fenced" -> redisson.getFencedLock(name);
      case "fair" -> redisson.getFairLock(name);
      case "read" -> redisson.getReadWriteLock(name).readLock();
      case "write" -> redisson.getReadWriteLock(name).writeLock();
      default -> throw new IllegalArgumentException("Unknown kind of lock: " + kind);
    };
  }
}
