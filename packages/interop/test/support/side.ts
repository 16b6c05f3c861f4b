export type Kind = 'lock' | 'fenced' | 'fair' | 'read' | 'write' | 'semaphore';

export interface Terms {
  waitMs?: number;
  /** Without it, the watchdog renews. */
  leaseMs?: number;
}

/** Times are epoch ms, read in the process that holds. */
export interface Held {
  grantedAt: number;
  token?: number;
  /** Takes it again as the same owner. */
  reenter(): Promise<Held | null>;
  /** Resolves to the time at which the release began. */
  release(): Promise<number>;
}

/** What Node and Java both do, so that one test serves both directions. */
export interface Side {
  /** Takes it as a new owner. Gives `null` if it stayed busy. */
  take(kind: Kind, name: string, terms?: Terms): Promise<Held | null>;
  isLocked(kind: Kind, name: string): Promise<boolean>;
  forceUnlock(kind: Kind, name: string): Promise<boolean>;
  trySetCount(name: string, count: number): Promise<boolean>;
  getCount(name: string): Promise<number>;
  /** Resolves to the time at which the call began. */
  countDown(name: string): Promise<number>;
  /** Resolves to the time at which the latch opened, or `null` if it did not. */
  pass(name: string, waitMs: number): Promise<number | null>;
}
