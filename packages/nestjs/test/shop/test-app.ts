import { LOCK_CLIENT } from '@keyhold/nestjs';
import { Test } from '@nestjs/testing';
import { createMemoryLockClient } from 'keyhold/testing';
import { AppModule } from './app.js';

export async function createTestApp() {
  const locks = createMemoryLockClient();
  const builder = Test.createTestingModule({ imports: [AppModule] });
  const app = await builder.overrideProvider(LOCK_CLIENT).useValue(locks).compile();
  return { app, locks };
}
