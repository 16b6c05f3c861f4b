import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { CurrentHold, InjectLockClient, KeyholdModule, LOCK_CLIENT, WithLock } from '@keyhold/nestjs';
import { eventually, startRedis } from '@keyhold/testkit';
import { Controller, HttpCode, Injectable, Module, Param, Post, Scope, UseGuards } from '@nestjs/common';
import { APP_FILTER } from '@nestjs/core';
import { BusyFilter } from './shop/busy-filter.js';
import { close, gate, start } from './support.js';

let server, entered, proceed;
beforeAll(async () => {
  server = await startRedis();
});
beforeEach(async () => {
  [entered, proceed] = [gate(), gate()];
  await server.admin.flushall();
});
afterAll(() => server.stop());

@Injectable()
class Stock {
  constructor(@InjectLockClient() private readonly locks) {}

  @WithLock((sku) => `stock:${sku}`)
  async take(sku) {
    const sold = Number(await server.admin.get('sold')) + 1;
    await sleep(1);
    await server.admin.set('sold', sold);
    return { sold, depth: this.locks.getLock(`stock:${sku}`).getHoldCount() };
  }
}

@Injectable({ scope: Scope.REQUEST })
class Checkout {
  constructor(private readonly stock: Stock) {}

  @WithLock((sku) => `stock:${sku}`)
  buy(sku) {
    return this.stock.take(sku);
  }
}

const refuseAll = { canActivate: () => false };

@Controller()
class Shop {
  constructor(private readonly checkout: Checkout) {}

  @Post('buy/:sku')
  @WithLock((sku) => `stock:${sku}`)
  buy(@Param('sku') sku) {
    return this.checkout.buy(sku);
  }

  @Post('late')
  async late() {
    entered.open();
    await proceed.opened;
    return this.checkout.buy('late');
  }

  @WithLock('above', { waitMs: 0 })
  @Post('above/:id')
  @HttpCode(202)
  async above(@Param('id') id, @CurrentHold() hold) {
    return { id, lost: hold.signal.aborted };
  }

  @Post('below/:id')
  @HttpCode(202)
  @WithLock('below', { waitMs: 0 })
  async below(@CurrentHold() hold, @Param('id') id) {
    return { id, lost: hold.signal.aborted };
  }

  @Post('guarded')
  @WithLock('guarded')
  @UseGuards(refuseAll)
  async guarded() {}
}

@Module({ controllers: [Shop], providers: [Stock, Checkout, { provide: APP_FILTER, useClass: BusyFilter }] })
class ShopModule {}

const startShop = (options = {}) =>
  start({ imports: [ShopModule, KeyholdModule.forRoot({ redis: server.url, ...options })] });

async function post(app, path, agent: Agent | false = false) {
  const sent = request(`${await app.getUrl()}/${path}`, { method: 'POST', agent }).end();
  const [response] = await once(sent, 'response');
  return { status: response.statusCode, body: JSON.parse(await text(response)), socket: sent.socket };
}

test('concurrent keep-alive requests to two instances exclude each other, and nested services re-enter', async () => {
  const apps = [await startShop(), await startShop()];
  const agent = new Agent({ keepAlive: true, maxSockets: 4 });
  const answers = await Promise.all(Array.from({ length: 60 }, (_, i) => post(apps[i % 2], 'buy/hat', agent)));
  agent.destroy();

  expect(new Set(answers.map(({ socket }) => socket)).size).toBeLessThan(30);
  expect(answers.map(({ body }) => body).sort((a, b) => a.sold - b.sold)).toEqual(
    answers.map((_, i) => ({ sold: i + 1, depth: 3 })),
  );
  expect(await server.admin.keys('*')).toEqual(['sold']);
});

test.each(['above', 'below'])('@WithLock %s the route decorators keeps them, and still locks', async (name) => {
  const app = await startShop();
  expect(await post(app, `${name}/7`)).toMatchObject({ status: 202, body: { id: '7', lost: false } });

  const rival = (await startShop()).get(LOCK_CLIENT);
  await rival.getLock(name).withLock(async () => {
    expect(await post(app, `${name}/7`)).toMatchObject({ status: 409 });
  });
});

test('a guard under @WithLock still guards', async () => {
  expect(await post(await startShop(), 'guarded')).toMatchObject({ status: 403 });
});

test('two applications in one process each use their own client', async () => {
  const apps = [await startShop({ keyPrefix: 'a:' }), await startShop({ keyPrefix: 'b:' })];
  await apps[0]
    .get(LOCK_CLIENT)
    .getLock('above')
    .withLock(async () => {
      expect(await post(apps[0], 'above/1')).toMatchObject({ status: 409 });
      expect(await post(apps[1], 'above/1')).toMatchObject({ status: 202 });
    });
  await close(apps[1]);
  expect(await post(apps[0], 'above/1')).toMatchObject({ status: 202 });
});

describe('shutdown', () => {
  test('a request in flight can still take its first lock', async () => {
    const app = await startShop();
    const lock = app.get(LOCK_CLIENT).getLock('after');
    const answer = post(app, 'late');
    await entered.opened;
    const closed = close(app);
    await eventually(() => !app.getHttpServer().listening);
    proceed.open();

    expect(await answer).toMatchObject({ status: 201, body: { sold: 1 } });
    await closed;
    await expect(lock.tryLock()).rejects.toMatchObject({ code: 'LOCK_CLOSED' });
  });

  test('it waits for a background job to release its lock', async () => {
    const app = await startShop({ drainMs: 20_000 });
    const client = app.get(LOCK_CLIENT);
    const hold = await client.getLock('job').acquire();
    const waiter = client.detached(() => client.getLock('job').lock());
    const order = [];
    const closed = close(app).then(() => order.push('closed'));
    await expect(waiter).rejects.toMatchObject({ code: 'LOCK_CLOSED' });
    await sleep(50);
    order.push('releasing');
    await hold.release();
    await closed;

    expect(order).toEqual(['releasing', 'closed']);
    expect(await server.admin.exists('job')).toBe(0);
  });

  test('after drainMs it tells the job to stop, and leaves its key', async () => {
    const app = await startShop({ drainMs: 20 });
    const hold = await app.get(LOCK_CLIENT).getLock('stuck').acquire();
    await close(app);

    expect(hold.signal.reason).toMatchObject({ code: 'LOCK_LOST' });
    expect(await server.admin.exists('stuck')).toBe(1);
  });
});
