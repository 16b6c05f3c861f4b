import assert from 'node:assert/strict';
import { openBloomFilter } from '@keyhold/bloom';
import { KeyholdModule, WithLock } from '@keyhold/nestjs';
import { instrumentLockClient } from '@keyhold/otel';
import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { createLockClient } from 'keyhold';

const redis = process.argv[2]!;
const client = createLockClient({ redis });

@Injectable()
class Orders {
  @WithLock((id: string) => `order:${id}`)
  holdsDuring(id: string): Promise<number> {
    return Promise.resolve(client.getLock(`order:${id}`).getHoldCount());
  }
}

@Module({ imports: [KeyholdModule.forRoot({ client })], providers: [Orders] })
class App {}

async function main(): Promise<void> {
  const measured: string[] = [];
  instrumentLockClient(client, { metricAttributes: ({ name }) => ({ seen: measured.push(name) }) });

  const app = await NestFactory.createApplicationContext(App, { logger: false, abortOnError: false });
  assert.equal(await app.get(Orders).holdsDuring('42'), 1);
  assert.ok(measured.includes('order:42'));
  await app.close();
  await client.close();

  const filter = await openBloomFilter({
    redis,
    name: 'installed-filter',
    expectedItems: 100,
    falsePositiveRate: 0.001,
  });
  await filter.add('a');
  assert.deepEqual(await filter.contains(['a', 'b']), [true, false]);
  await filter.delete();
  await filter.close();
}

void main();
