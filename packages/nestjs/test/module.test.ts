import { CurrentHold, KeyholdModule, WithLock } from '@keyhold/nestjs';
import { startRedis } from '@keyhold/testkit';
import { Injectable, Module, SetMetadata } from '@nestjs/common';
import { createMemoryLockClient } from 'keyhold/testing';
import { defer } from 'rxjs';
import { OrdersService } from './shop/app.js';
import { ReportsService } from './shop/reports.js';
import { createTestApp } from './shop/test-app.js';
import { start } from './support.js';

const ran = jest.fn();
beforeEach(() => ran.mockClear());

@Injectable()
class Jobs {
  @WithLock((names) => names, { waitMs: 0 })
  @SetMetadata('role', 'admin')
  async run(names, work = ran, @CurrentHold() hold?) {
    return work(hold);
  }

  @WithLock('lazy')
  observable() {
    return defer(ran);
  }

  @WithLock('lazy')
  async promisedObservable() {
    return defer(ran);
  }

  @WithLock('lazy')
  async *generator() {
    yield ran();
  }
}

async function startWith(provider) {
  const client = createMemoryLockClient();
  const app = await start({ imports: [KeyholdModule.forRoot({ client })], providers: [provider] });
  return { client, service: app.get(provider) };
}

describe('KeyholdModule', () => {
  test('forRootAsync takes its options from other providers', async () => {
    const server = await startRedis();
    @Module({ providers: [{ provide: 'url', useValue: server.url }], exports: ['url'] })
    class Config {}
    const useFactory = async (redis) => ({ redis, keyPrefix: 'shop:' });
    const keyhold = KeyholdModule.forRootAsync({ imports: [Config], inject: ['url'], useFactory });
    const app = await start({ imports: [keyhold], providers: [Jobs] });

    expect(await app.get(Jobs).run('a', () => server.admin.keys('*'))).toEqual(['shop:a']);
    await server.stop();
  });

  test('a test can swap in the memory client', async () => {
    const { app, locks } = await createTestApp();
    const acquired = jest.fn();
    locks.on('acquired', acquired);

    expect(await app.get(OrdersService).pay('42')).toBe('paid 42');
    expect(acquired.mock.calls).toMatchObject([[{ name: 'order:42' }]]);
    await app.close();
    await expect(locks.getLock('a').tryLock()).rejects.toMatchObject({ code: 'LOCK_CLOSED' });
  });

  test.each([
    [undefined, 'needs options'],
    [{}, 'redis'],
    [{ url: 'redis://127.0.0.1' }, 'Unknown option "url"'],
    [{ client: {} }, 'must be a keyhold client'],
    [{ client: createMemoryLockClient(), keyPrefix: 'a' }, 'remove keyPrefix'],
    [{ client: createMemoryLockClient(), drainMs: '5000' }, 'drainMs must be a number'],
  ])('bad options %# stop the start', async (options, message) => {
    await expect(start({ imports: [KeyholdModule.forRoot(options)] })).rejects.toThrow(message);
  });
});

describe('@WithLock', () => {
  test('it picks another kind of lock, and passes on its hold', async () => {
    const { service } = await startWith(ReportsService);
    const [first, second] = [await service.build('a'), await service.build('b')];
    expect(second.version).toBeGreaterThan(first.version);
    expect(await service.isBuilding()).toBe(false);
  });

  test('several names make a multi-lock, in a subclass too', async () => {
    @Injectable()
    class MoreJobs extends Jobs {}
    const { client, service } = await startWith(MoreJobs);
    const held = () => ['a', 'b', 'c'].map((name) => client.getLock(name).isHeldByCurrentContext());
    expect(await service.run(['b', 'a'], held)).toEqual([true, true, false]);
  });

  test('a result that merely has subscribe or next is returned', async () => {
    const { service } = await startWith(Jobs);
    const page = { subscribe() {}, next() {} };
    expect(await service.run('a', () => page)).toBe(page);
  });

  test("the method's error passes through, and the lock is released", async () => {
    const { client, service } = await startWith(Jobs);
    const error = new Error('declined');
    await expect(service.run('a', () => Promise.reject(error))).rejects.toBe(error);
    expect(await client.getLock('a').isLocked()).toBe(false);
  });

  test('a loss aborts the signal and fails the call', async () => {
    const { client, service } = await startWith(Jobs);
    const call = service.run('a', ({ signal }) => {
      client.lose('a');
      return signal.aborted;
    });
    await expect(call).rejects.toMatchObject({ code: 'LOCK_LOST', value: true });
  });

  test("it keeps the method's name, length and metadata", () => {
    const { run } = Jobs.prototype;
    expect([run.name, run.length, Reflect.getMetadata('role', run)]).toEqual(['run', 1, 'admin']);
  });
});

describe('@WithLock never runs a method unlocked', () => {
  afterEach(() => expect(ran).not.toHaveBeenCalled());

  test('without KeyholdModule the application does not start', async () => {
    await expect(start({ providers: [Jobs] })).rejects.toThrow(/Jobs.*KeyholdModule\.LOCK_CLIENT/s);
  });

  test('an instance that Nest did not make, or none', async () => {
    const { run } = (await startWith(Jobs)).service;
    await expect(new Jobs().run('a')).rejects.toThrow('Jobs.run was not run');
    await expect(run('a')).rejects.toThrow('Jobs.run was not run');
  });

  test('a name that is no string', async () => {
    const { service } = await startWith(Jobs);
    await expect(service.run(undefined)).rejects.toThrow('A lock name must be a string');
  });

  test.each(['observable', 'promisedObservable', 'generator'])('a method that returns a lazy %s', async (method) => {
    const { service } = await startWith(Jobs);
    await expect(service[method]()).rejects.toThrow(`Jobs.${method} returns an Observable or a generator`);
  });

  test('a property, a static method or no name is refused where it is declared', () => {
    expect(() => {
      class Arrow {
        @WithLock('a') run = ran;
      }
      return Arrow;
    }).toThrow('goes on an instance method');
    expect(() => {
      class Static {
        @WithLock('a') static async run() {}
      }
      return Static;
    }).toThrow('goes on an instance method');
    expect(() => WithLock({ name: 'a' })).toThrow('needs a lock name');
  });
});
