import type { Watch } from '../base/contracts.js';
import type { Fault } from '../base/fault.js';
import { backoffMs, soon, type Timer } from '../base/time.js';
import type { Subscriber, Subscription } from './subscriber.js';

const RETRY_REFUSAL_MS = 5_000;

/** One subscription that all of a client's watchers of a channel share, made again whenever it ends. */
export class Channel implements Subscription {
  readonly #watchers = new Set<() => void>();
  #subscriber: Subscriber | undefined;
  #confirmed = false;
  #failures = 0;
  #retry: Timer | undefined;

  constructor(
    readonly channel: string,
    private readonly findSubscriber: () => Subscriber | undefined,
    private readonly onUnused: () => void,
  ) {}

  watch(wake: () => void): Watch {
    this.#watchers.add(wake);
    if (this.#watchers.size === 1) this.#subscribe();
    // A message may have passed between the newcomer's attempt and now.
    else if (this.#confirmed) soon(wake);
    return new ChannelWatch(this, wake);
  }

  get heardAt(): number | undefined {
    return this.#confirmed ? this.#subscriber?.heardAt : undefined;
  }

  unwatch(wake: () => void): void {
    if (!this.#watchers.delete(wake) || this.#watchers.size > 0) return;
    clearTimeout(this.#retry);
    this.#subscriber?.remove(this);
    this.onUnused();
  }

  onConfirmed(): void {
    this.#confirmed = true;
    this.#failures = 0;
    this.onMessage();
  }

  onMessage(): void {
    for (const wake of this.#watchers) wake();
  }

  onEnded(fault?: Fault): void {
    const wasConfirmed = this.#confirmed;
    this.#confirmed = false;
    if (fault?.kind === 'closed') return;
    const delayMs = fault?.kind === 'refused' ? RETRY_REFUSAL_MS : backoffMs(++this.#failures);
    this.#retry = setTimeout(this.#subscribe, delayMs);
    if (wasConfirmed) this.onMessage();
  }

  readonly #subscribe = (): void => {
    this.#subscriber = this.findSubscriber();
    if (this.#subscriber) this.#subscriber.add(this);
    else this.onEnded();
  };
}

class ChannelWatch implements Watch {
  constructor(
    private readonly channel: Channel,
    private readonly wake: () => void,
  ) {}

  get heardAt(): number | undefined {
    return this.channel.heardAt;
  }

  stop(): void {
    this.channel.unwatch(this.wake);
  }
}
