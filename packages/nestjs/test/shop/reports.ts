import { Injectable } from '@nestjs/common';
import { CurrentHold, InjectLockClient, WithLock } from '@keyhold/nestjs';
import type { FencedHold, LockClient } from 'keyhold';

@Injectable()
export class ReportsService {
  constructor(@InjectLockClient() private readonly locks: LockClient) {}

  @WithLock('report', { lock: (client, name) => client.getFencedLock(name) })
  async build(title: string, @CurrentHold() hold?: FencedHold) {
    hold!.signal.throwIfAborted();
    return { title, version: hold!.token };
  }

  isBuilding() {
    return this.locks.getFencedLock('report').isLocked();
  }
}
