// What a task does under its lock. Each kind of work shows whether the lock kept others out.
import { openSync, readSync, writeSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { connect, type Endpoints } from './setup.js';

export const STOCK_KEY = 'stock';
export const INITIAL_STOCK = 1e9;
/** The ledger is a file of 32-bit integers: the counter, then each process's number of permit holders. */
export const LEDGER_BYTES = 64;

export type Work = 'counter' | 'permits' | 'stock' | 'watch';

export interface Tally {
  updates: number;
  retries: number;
  /** Times that a reader saw a write, or that a semaphore had too many holders. */
  intrusions: number;
  stopped: boolean;
}

export interface WorkOptions extends Endpoints {
  ledger: string;
  processIndex: number;
  size?: number;
}

/** Gives one task's work. */
type Worker = (reads: boolean) => () => Promise<void>;

/** A file costs microseconds where a counter in Redis would cost two round trips, and hide the lock's own time. */
function openLedger(path: string) {
  const file = openSync(path, 'r+');
  const slots = new Int32Array(LEDGER_BYTES / 4);
  return {
    read() {
      readSync(file, slots, 0, LEDGER_BYTES, 0);
      return slots;
    },
    write(slot: number, value: number) {
      slots[slot] = value;
      writeSync(file, slots, slot * 4, 4, slot * 4);
    },
  };
}

export const WORK: Record<Work, (options: WorkOptions, tally: Tally) => Worker> = {
  counter(options, tally) {
    const ledger = openLedger(options.ledger);
    return (reads) => async () => {
      const before = ledger.read()[0]!;
      await nextTurn();
      if (!reads) {
        ledger.write(0, before + 1);
        tally.updates++;
      } else if (ledger.read()[0] !== before) tally.intrusions++;
    };
  },

  permits({ ledger: path, processIndex, size = 1 }, tally) {
    const ledger = openLedger(path);
    let holders = 0;
    return () => async () => {
      ledger.write(1 + processIndex, ++holders);
      if (ledger.read().reduce((sum, count) => sum + count) > size) tally.intrusions++;
      await nextTurn();
      ledger.write(1 + processIndex, --holders);
    };
  },

  stock({ ports }, tally) {
    const [redis] = connect({ ports });
    return () => async () => {
      await redis.set(STOCK_KEY, Number(await redis.get(STOCK_KEY)) - 1);
      tally.updates++;
    };
  },

  watch:
    ({ ports }, tally) =>
    () => {
      // WATCH belongs to a connection, so tasks cannot share one.
      const [redis] = connect({ ports });
      return async () => {
        for (; !tally.stopped; tally.retries++) {
          const [, stock] = await Promise.all([redis.watch(STOCK_KEY), redis.get(STOCK_KEY)]);
          const deduction = redis.multi().set(STOCK_KEY, Number(stock) - 1);
          if (await deduction.exec()) {
            tally.updates++;
            return;
          }
        }
      };
    },
};
