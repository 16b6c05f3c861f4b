import { Test } from '@nestjs/testing';

const running = new Set();
afterEach(() => Promise.all([...running].map(close)));

/** Starts an application that listens on loopback, and closes it after the test. */
export async function start(metadata) {
  const app = (await Test.createTestingModule(metadata).compile()).createNestApplication({ logger: false });
  running.add(app);
  await app.listen(0, '127.0.0.1');
  return app;
}

export async function close(app) {
  running.delete(app);
  await app.close();
}

export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { open, opened };
}
