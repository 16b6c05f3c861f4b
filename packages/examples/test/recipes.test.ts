import { once } from 'node:events';
import { Agent, get } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually, spawnWorker, startProxy, startRedis } from '@keyhold/testkit';
import express from 'express';
import { createLockClient } from 'keyhold';
import { cached } from '../src/recipes/cache.js';
import { runTick } from '../src/recipes/cron.js';
import { submitOnce } from '../src/recipes/duplicate-submit.js';
import { campaign } from '../src/recipes/leader.js';
import { placeOrder } from '../src/recipes/stock.js';
import { transfer } from '../src/recipes/transfer.js';

let server, db, instances, cleanUps;

beforeAll(async () => {
  server = await startRedis();
  db = server.admin;
});
beforeEach(async () => {
  await db.flushall();
  cleanUps = [];
  instances = [connect(), connect(), connect()];
});
afterEach(() => Promise.all(cleanUps.map((cleanUp) => cleanUp())));
afterAll(() => server.stop());

function connect(options = {}) {
  const client = createLockClient({ redis: server.url, ...options });
  cleanUps.push(() => client.close());
  return client;
}

/** Starts `count` calls at once, spread over the instances. */
const crowd = (count, call) => Array.from({ length: count }, (_, i) => call(instances[i % instances.length], i));
const successes = async (calls) => (await Promise.all(calls)).filter(Boolean).length;

/** Work that goes on until the test calls `finish`. */
function slowWork() {
  let finish;
  const finished = new Promise((resolve) => (finish = resolve));
  return Object.assign(
    jest.fn(() => finished),
    { finish },
  );
}

describe('stock', () => {
  test('a crowd buys exactly what there is', async () => {
    await db.set('stock:hat', 20);
    expect(await successes(crowd(60, (locks, i) => placeOrder(locks, db, 'hat', `customer ${i}`)))).toBe(20);
    expect([await db.get('stock:hat'), await db.scard('buyers:hat')]).toEqual(['0', 20]);
  });

  test('one customer gets one item', async () => {
    await db.set('stock:hat', 20);
    expect(await successes(crowd(9, (locks) => placeOrder(locks, db, 'hat', 'ann')))).toBe(1);
  });
});

describe('transfer', () => {
  test('transfers in opposite directions neither deadlock nor lose money', async () => {
    await db.hset('balances', { a: 1000, b: 1000, c: 1000 });
    const routes = ['ab', 'ba', 'bc', 'cb', 'ca'];
    expect(await successes(crowd(60, (locks, i) => transfer(locks, db, ...routes[i % 5], 10)))).toBe(60);
    expect(await db.hgetall('balances')).toEqual({ a: '1120', b: '1000', c: '880' });
  });

  test('an account is never overdrawn, and a senseless transfer changes nothing', async () => {
    await db.hset('balances', { a: 25 });
    expect(await successes(crowd(9, (locks) => transfer(locks, db, 'a', 'b', 10)))).toBe(2);
    await expect(transfer(instances[0], db, 'a', 'a', 1)).rejects.toThrow('different accounts');
    await expect(transfer(instances[0], db, 'a', 'b', -1)).rejects.toThrow('positive integer');
    expect(await db.hgetall('balances')).toEqual({ a: '5', b: '20' });
  });
});

describe('cron', () => {
  test('a quick job runs once, though one instance fires after it has ended', async () => {
    const job = jest.fn(async () => {});
    expect(await successes(crowd(3, (locks) => runTick(locks, 'digest', 60_000, job)))).toBe(1);
    expect(await runTick(connect(), 'digest', 60_000, job)).toBe(false);
    expect(job).toHaveBeenCalledTimes(1);
  });

  test('a job that overruns its period is not overlapped, and the tick after it runs', async () => {
    const job = slowWork();
    const first = runTick(instances[0], 'digest', 40, job);
    await eventually(() => expect(job).toHaveBeenCalled());
    await sleep(60);
    expect(await successes(crowd(3, (locks) => runTick(locks, 'digest', 40, job)))).toBe(0);
    job.finish();
    await first;
    expect(await runTick(instances[1], 'digest', 40, job)).toBe(true);
  });
});

describe('duplicate submit', () => {
  async function serve(work, windowMs?) {
    const handler = async (_request, response) => void response.status(201).json({ result: await work() });
    return Promise.all(
      instances.map(async (locks) => {
        const http = express()
          .post('/orders', submitOnce(locks, handler, windowMs))
          .listen(0, '127.0.0.1');
        cleanUps.push(() => http.close().closeAllConnections());
        await once(http, 'listening');
        const url = `http://127.0.0.1:${http.address().port}/orders`;
        return async (headers, signal?) => (await fetch(url, { method: 'POST', headers, signal })).status;
      }),
    );
  }
  const ann = { Authorization: 'ann', 'Idempotency-Key': '1' };

  test('of many clicks on many instances one gets through, and other submissions are not held up', async () => {
    const posts = await serve(async () => 'ordered', 60_000);
    const statuses = await Promise.all([...posts, ...posts].map((post) => post(ann)));
    expect(statuses.sort()).toEqual([201, 409, 409, 409, 409, 409]);
    expect(await posts[0](ann)).toBe(409);
    expect(await posts[0]({ ...ann, 'Idempotency-Key': '2' })).toBe(201);
    expect(await posts[0]({ ...ann, Authorization: 'bob' })).toBe(201);
    expect(await posts[0]({})).toBe(400);
  });

  test('a caller that hangs up and retries does not overlap its first attempt', async () => {
    const work = slowWork();
    const posts = await serve(work, 0);
    const hangUp = new AbortController();
    const first = posts[0](ann, hangUp.signal);
    await eventually(() => expect(work).toHaveBeenCalled());
    hangUp.abort();
    await expect(first).rejects.toMatchObject({ name: 'AbortError' });

    expect(await posts[1](ann)).toBe(409);
    work.finish();
    await eventually(async () => expect(await posts[1](ann)).toBe(201));
  });
});

describe('leader election', () => {
  function stand(locks, name, history) {
    const stop = new AbortController();
    const lead = async (signal) => {
      history.push(`${name} leads`);
      if (!signal.aborted) await once(signal, 'abort');
      history.push(`${name} stops`);
    };
    const ended = campaign(locks, 'mailer', lead, stop.signal);
    return () => (stop.abort(), ended);
  }

  test('a leader that steps down is followed by one candidate, and one that withdraws never leads', async () => {
    const history = [];
    const stopA = stand(instances[0], 'a', history);
    await eventually(() => history.length === 1);
    const [stopB, stopC] = [stand(instances[1], 'b', history), stand(instances[2], 'c', history)];
    await stopC();
    await stopA();
    await eventually(() => history.length === 3);
    await stopB();
    expect(history).toEqual(['a leads', 'a stops', 'b leads', 'b stops']);
  });

  test('a leader whose work throws on abort stands again after a loss, and steps down quietly', async () => {
    const stop = new AbortController();
    const lead = jest.fn((signal) => sleep(60_000, undefined, { signal }));
    const ended = campaign(instances[0], 'mailer', lead, stop.signal);
    await eventually(() => expect(lead).toHaveBeenCalledTimes(1));
    await instances[0].getLock('leader:mailer').forceUnlock();
    await Promise.race([ended, eventually(() => expect(lead).toHaveBeenCalledTimes(2))]);
    stop.abort();
    await ended;
    expect(await db.exists('leader:mailer')).toBe(0);
  });

  test("a leader's own failure ends its campaign", async () => {
    const lead = () => Promise.reject(new Error('broken'));
    await expect(campaign(instances[0], 'mailer', lead, new AbortController().signal)).rejects.toThrow('broken');
  });

  test('a leader that is cut off stops, is replaced, and stands again', async () => {
    const history = [];
    const proxy = await startProxy(server.port);
    const stopA = stand(connect({ redis: proxy.url, watchdogTimeoutMs: 3_000 }), 'a', history);
    await eventually(() => history.length === 1);
    proxy.refuse();
    const stopB = stand(instances[1], 'b', history);
    await eventually(() => history.length === 3, { timeoutMs: 15_000 });
    proxy.heal();
    await stopB();
    await eventually(() => history.length === 5);
    await stopA();
    await proxy.stop();
    expect(history).toEqual(['a leads', 'a stops', 'b leads', 'b stops', 'a leads', 'a stops']);
  });
});

describe('cache', () => {
  test('a crowd of misses loads once', async () => {
    const load = jest.fn(() => sleep(20, 'page'));
    const pages = await Promise.all(crowd(60, (locks) => cached(locks, db, 'home', 60_000, load)));
    expect(pages).toEqual(Array(60).fill('page'));
    expect(load).toHaveBeenCalledTimes(1);
  });

  test('a failed load fails one caller, and the next loads for the rest', async () => {
    const load = jest.fn(async () => 'page').mockRejectedValueOnce(new Error('down'));
    const results = await Promise.allSettled(crowd(9, (locks) => cached(locks, db, 'home', 60_000, load)));
    expect(results.filter(({ value }) => value === 'page')).toHaveLength(8);
    expect(load).toHaveBeenCalledTimes(2);
  });
});

describe('shutdown', () => {
  async function startRequest(graceMs) {
    const worker = spawnWorker(join(__dirname, 'workers/server.ts'), [server.url, String(graceMs)]);
    cleanUps.push(() => worker.kill());
    const url = `http://127.0.0.1:${await worker.next()}`;
    // Like a load balancer, it keeps its connection for as long as the server lets it.
    const agent = new Agent({ keepAlive: true, maxSockets: 1 });
    cleanUps.push(() => agent.destroy());
    const request = () => once(get(url, { agent }), 'response').then(([response]) => response);
    const answer = request().then(text, () => 'cut off');
    expect(await worker.next()).toBe('received');
    return { worker, answer, request };
  }

  test('a request in flight takes its lock, finishes and releases, and the process exits by itself', async () => {
    const { worker, answer } = await startRequest(60_000);
    const exited = worker.kill('SIGTERM');
    expect(await worker.next()).toBe('stopping');
    worker.send('go on');
    expect(await worker.next()).toBe('holding');
    expect(await instances[0].getLock('work').tryLock()).toBe(false);
    worker.send('go on');

    expect(await answer).toBe('done');
    expect(await exited).toMatchObject({ code: 0 });
    expect(await db.exists('work')).toBe(0);
  });

  test('a caller that goes on sending on its connection is answered, and told to close it', async () => {
    const { worker, request } = await startRequest(60_000);
    const queued = request();
    const exited = worker.kill('SIGTERM');
    for (const step of ['stopping', 'holding', 'received', 'holding']) {
      expect(await worker.next()).toBe(step);
      worker.send('go on');
    }

    expect((await queued).headers.connection).toBe('close');
    expect(await exited).toMatchObject({ code: 0 });
  });

  test('work that outlasts the grace is told to stop', async () => {
    const { worker, answer } = await startRequest(50);
    worker.send('go on');
    expect(await worker.next()).toBe('holding');

    expect(await worker.kill('SIGTERM')).toMatchObject({ code: 0 });
    expect([await worker.next(), await worker.next(), await answer]).toEqual(['stopping', 'LOCK_LOST', 'cut off']);
  });
});
