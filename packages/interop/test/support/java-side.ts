import { randomUUID } from 'node:crypto';
import type { Topology } from '@keyhold/testkit';
import { Jvm } from '../../src/jvm.js';
import { classPathOf } from '../../src/maven.js';
import type { Held, Kind, Side, Terms } from './side.js';

const QUICK_START = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC'];

export class JavaSide implements Side {
  private constructor(
    readonly jvm: Jvm,
    /** Redisson's client id, with which its owner ids begin. */
    readonly id: string,
  ) {}

  static async start(version: string, topology: Topology, settings: { watchdogTimeoutMs: number; prefix?: string }) {
    const argument = JSON.stringify({
      url: topology.servers[0].url,
      cluster: topology.name === 'cluster',
      ...settings,
    });
    const jvm = new Jvm(await classPathOf(version), 'Peer', [argument], QUICK_START);
    return new JavaSide(jvm, (await jvm.call<string>({ op: 'id' })).value);
  }

  async take(kind: Kind, name: string, terms: Terms = {}, thread = randomUUID()): Promise<Held | null> {
    const request = { op: 'take', kind, name, waitMs: 0, leaseMs: -1, ...terms };
    const { value: grant, endedAt } = await this.jvm.call<{ token?: number } | undefined>(request, thread);
    if (!grant) return null;
    return {
      grantedAt: endedAt,
      token: grant.token,
      reenter: () => this.take(kind, name, terms, thread),
      release: async () => (await this.jvm.call({ op: 'release', kind, name, grant }, thread)).startedAt,
    };
  }

  /** Runs one of Peer.java's operations, and gives its result. */
  async ask<T>(op: string, request: object) {
    return (await this.jvm.call<T>({ op, ...request })).value;
  }

  isLocked = (kind: Kind, name: string) => this.ask<boolean>('isLocked', { kind, name });
  forceUnlock = (kind: Kind, name: string) => this.ask<boolean>('forceUnlock', { kind, name });
  trySetPermits = (name: string, count: number) => this.ask<boolean>('trySetPermits', { name, count });
  availablePermits = (name: string) => this.ask<number>('availablePermits', { name });
  trySetCount = (name: string, count: number) => this.ask<boolean>('trySetCount', { name, count });
  getCount = (name: string) => this.ask<number>('getCount', { name });
  countDown = async (name: string) => (await this.jvm.call({ op: 'countDown', name })).startedAt;

  async pass(name: string, waitMs: number) {
    const { value, endedAt } = await this.jvm.call<boolean>({ op: 'await', name, waitMs }, randomUUID());
    return value ? endedAt : null;
  }
}
