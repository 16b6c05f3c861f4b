import { Catch, ConflictException, type ArgumentsHost } from '@nestjs/common';
import { BaseExceptionFilter } from '@nestjs/core';
import { LockTimeoutError } from 'keyhold';

@Catch(LockTimeoutError)
export class BusyFilter extends BaseExceptionFilter {
  override catch(_error: LockTimeoutError, host: ArgumentsHost) {
    super.catch(new ConflictException('Busy; try again'), host);
  }
}
