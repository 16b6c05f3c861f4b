import type { Redis, RedisOptions } from 'ioredis';
import { Fault, noAnswer } from '../base/fault.js';
import { Fifo, type Queued } from '../base/fifo.js';
import type { Timer } from '../base/time.js';
import { connectFault, replyFault, sanitize } from './faults.js';

/** Opens a new ioredis connection to one server, with these options over the application's. */
export type Dial = (options: RedisOptions) => Redis;

export type Reply = (fault: Fault | undefined, reply?: unknown) => void;

interface Pending extends Queued<Pending> {
  readonly done: Reply;
}

/** The silence check counts ticks, not time, so that a blocked event loop is not taken for a dead server. */
const TICKS_PER_TIMEOUT = 8;

/**
 * One connection, for the life of one socket. ioredis is kept from queueing, resending and reconnecting, so a
 * command runs at most once, in order, and is always answered: by Redis, or by a fault when the link ends.
 */
export class Link {
  readonly redis: Redis;
  ready = false;
  /** Why it ended. */
  fault: Fault | undefined;
  readonly #pending = new Fifo<Pending>();
  readonly #monitor: Timer;
  readonly #onEnd: (fault: Fault) => void;
  #silentTicks = 0;

  constructor(dial: Dial, timeoutMs: number, onReady: () => void, onEnd: (fault: Fault) => void) {
    this.#onEnd = onEnd;
    this.redis = dial(linkOptions(timeoutMs));
    this.redis.on('error', this.#fail);
    this.redis.on('end', () => this.#fail(new Error('the connection was closed')));
    this.#monitor = setInterval(() => {
      if (this.ready && !this.#pending.first) return;
      if (++this.#silentTicks > TICKS_PER_TIMEOUT + 1) this.#fail(noAnswer());
    }, timeoutMs / TICKS_PER_TIMEOUT).unref();

    this.#connect().then(() => {
      if (this.fault) return;
      this.ready = true;
      this.#silentTicks = 0;
      onReady();
    }, this.#fail);
  }

  async #connect(): Promise<void> {
    await this.redis.connect();
    // ioredis can report ready before its own SELECT has failed, and would then write to database 0.
    if (this.redis.options.db) await this.redis.select(this.redis.options.db);
  }

  /** Sends a command on a link that is ready. */
  call(name: string, args: (string | number)[], done: Reply): void {
    const pending: Pending = { fifo: undefined, ahead: undefined, behind: undefined, done };
    this.#pending.push(pending);
    this.redis.call(name, args).then(
      (reply) => this.#answer(pending, undefined, reply),
      (error: unknown) => {
        const refused = (error as Error).name === 'ReplyError';
        if (!refused) this.#fail(error);
        this.#answer(pending, refused ? replyFault(this.#clean(error).message) : this.fault);
      },
    );
  }

  /** Sends the commands that `write` makes in one packet. */
  together(write: () => void): void {
    const { stream } = this.redis;
    stream.cork();
    write();
    stream.uncork();
  }

  /** Ends the link after what it has written, and fails every command that is still unanswered. */
  end(fault: Fault): void {
    if (this.fault) return;
    this.fault = fault;
    clearInterval(this.#monitor);
    // Disconnecting twice makes ioredis wait on a socket that has already closed.
    if (this.redis.status !== 'end') this.redis.disconnect();
    this.#onEnd(fault);
    while (this.#pending.first) this.#answer(this.#pending.first, fault);
  }

  #answer(pending: Pending, fault: Fault | undefined, reply?: unknown): void {
    if (!pending.fifo) return;
    this.#silentTicks = 0;
    this.#pending.remove(pending);
    pending.done(fault, reply);
  }

  #clean(error: unknown): Error {
    return sanitize(error, this.redis.options.password);
  }

  readonly #fail = (error: unknown): void => {
    const cause = this.#clean(error);
    const lost = () => new Fault('unknown', `lost the connection to Redis (${cause.message})`, cause);
    const fault = connectFault(cause);
    // ioredis 5 is ready before its AUTH is answered.
    this.end(this.ready && fault.transient ? lost() : fault);
  };
}

function linkOptions(timeoutMs: number): RedisOptions {
  return {
    lazyConnect: true,
    retryStrategy: null,
    reconnectOnError: null,
    enableOfflineQueue: false,
    enableAutoPipelining: false,
    autoResubscribe: false,
    autoResendUnfulfilledCommands: false,
    commandTimeout: undefined,
    socketTimeout: undefined,
    disconnectTimeout: 100,
    noDelay: true,
    // Names arrive with their prefix, and replies are read in one shape.
    keyPrefix: '',
    stringNumbers: false,
    protocol: 2,
    replyMapping: 'legacy',
    // Hosted servers may refuse INFO and CLIENT.
    enableReadyCheck: false,
    disableClientInfo: true,
    maintNotifications: 'disabled',
    himportFieldsets: undefined,
    monitor: false,
    readOnly: false,
    // Sentinel: follow a failover at once, and leave time to ask a second sentinel when the first is silent.
    role: 'master',
    failoverDetector: true,
    sentinelRetryStrategy: () => null,
    sentinelCommandTimeout: timeoutMs / 3,
    connectTimeout: timeoutMs / 2,
  };
}
