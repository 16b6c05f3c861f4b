import type { Degraded } from '../base/events.js';
import { Fault } from '../base/fault.js';
import type { Settings } from '../base/options.js';
import { now, type Timer } from '../base/time.js';
import { Connection } from './connection.js';
import type { Dial, Link } from './link.js';

export interface SubscriberHost {
  readonly clustered: boolean;
  readonly settings: Settings;
  readonly degraded: Degraded;
  doubt(): void;
}

export interface Subscription {
  readonly channel: string;
  onConfirmed(): void;
  onMessage(): void;
  /** It could not be made, or has ended. Nothing more follows. */
  onEnded(fault: Fault): void;
}

const CHECK_EVERY_MS = 250;

const slotMoved = () => new Fault('unknown', 'a slot has moved');

/** The subscriptions on one server, over one connection that is pinged while it has any. */
export class Subscriber {
  /** The last sign of life from the server. */
  heardAt = 0;
  readonly #connection: Connection;
  readonly #subscriptions = new Map<string, Subscription>();
  readonly #confirmed = new Set<Subscription>();
  #listeningOn: Link | undefined;
  #sharded: boolean;
  #timer: Timer | undefined;
  #pinging = false;
  #warned = false;

  constructor(
    dial: Dial,
    private readonly host: SubscriberHost,
  ) {
    this.#sharded = host.clustered;
    this.#connection = new Connection(dial, host.settings.commandTimeoutMs, (_, fault) => {
      for (const subscription of [...this.#subscriptions.values()]) this.#end(subscription, fault);
      if (fault.kind !== 'closed') host.doubt();
    });
  }

  add(subscription: Subscription): void {
    this.#subscriptions.set(subscription.channel, subscription);
    this.#timer ??= setInterval(this.#check, Math.min(CHECK_EVERY_MS, this.host.settings.commandTimeoutMs / 4)).unref();
    this.#connection.open((link, fault) => {
      if (!link) this.#end(subscription, fault!);
      else if (this.#has(subscription)) this.#subscribe(link, subscription);
    });
  }

  remove(subscription: Subscription): void {
    if (!this.#forget(subscription)) return;
    const { channel } = subscription;
    // The last waiter has usually just got the lock, and should not wait for this write.
    setImmediate(() => {
      if (this.#subscriptions.has(channel)) return;
      this.#connection.readyLink?.call(this.#sharded ? 'sunsubscribe' : 'unsubscribe', [channel], () => undefined);
    });
  }

  disconnect(fault: Fault): void {
    this.#connection.end(fault);
  }

  #subscribe(link: Link, subscription: Subscription): void {
    if (this.#listeningOn !== link) {
      this.#listeningOn = link;
      link.redis.on('message', this.#onMessage).on('smessage', this.#onMessage);
      // ioredis 5 emits this in place of an answer to SSUBSCRIBE.
      link.redis.on('moved', () => link.end(slotMoved()));
    }
    const sharded = this.#sharded;
    link.call(sharded ? 'ssubscribe' : 'subscribe', [subscription.channel], (fault) => {
      if (!this.#has(subscription)) return;
      if (!fault) {
        this.heardAt = now();
        this.#confirmed.add(subscription);
        subscription.onConfirmed();
      } else if (sharded && /unknown command/i.test(fault.message)) {
        // Before Redis 7. The scripts make the same choice.
        this.#sharded = false;
        this.#subscribe(link, subscription);
      } else {
        if (fault.transient) this.host.doubt();
        else if (fault.kind === 'refused' && !this.#warned) {
          this.#warned = true;
          this.host.degraded({ feature: 'pub-sub', error: fault });
        }
        this.#end(subscription, fault);
      }
    });
  }

  readonly #onMessage = (channel: string): void => {
    this.heardAt = now();
    this.#subscriptions.get(channel)?.onMessage();
  };

  readonly #check = (): void => {
    if (this.#subscriptions.size === 0) {
      clearInterval(this.#timer);
      this.#timer = undefined;
      return;
    }
    const link = this.#connection.readyLink;
    if (!link) return;
    if (this.#sharded && shardChannelCount(link) < this.#confirmed.size) {
      link.end(slotMoved());
    } else if (!this.#pinging && now() - this.heardAt >= this.host.settings.commandTimeoutMs / 2) {
      this.#pinging = true;
      link.call('ping', [], () => {
        this.#pinging = false;
        // Even a refusal is a sign of life.
        if (!link.fault) this.heardAt = now();
      });
    }
  };

  #has(subscription: Subscription): boolean {
    return this.#subscriptions.get(subscription.channel) === subscription;
  }

  #forget(subscription: Subscription): boolean {
    this.#confirmed.delete(subscription);
    return this.#has(subscription) && this.#subscriptions.delete(subscription.channel);
  }

  #end(subscription: Subscription, fault: Fault): void {
    if (this.#forget(subscription)) subscription.onEnded(fault);
  }
}

/** A server drops the subscriptions of a slot that moves. ioredis 6 notes that in this set, and emits nothing. */
function shardChannelCount({ redis }: Link): number {
  const subscribed = redis.condition?.subscriber;
  return subscribed ? subscribed.channels('ssubscribe').length : 0;
}
