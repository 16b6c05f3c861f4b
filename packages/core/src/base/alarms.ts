import { Fifo, type Queued } from './fifo.js';
import { timerAt, type Timer } from './time.js';

/** Deadlines that are seldom reached. Those set one after another for the same millisecond share a timer. */
export class Alarms {
  #latest: Bell | undefined;

  /** Calls back at about `time`. It can be a little early, as a timer can. */
  set(time: number, callback: () => void): Alarm {
    const alarm = new Alarm(callback);
    if (!this.#latest?.ringsAt(time)) this.#latest = new Bell(time);
    this.#latest.push(alarm);
    return alarm;
  }
}

export class Alarm implements Queued<Alarm> {
  fifo: Bell | undefined;
  ahead: Alarm | undefined;
  behind: Alarm | undefined;

  constructor(readonly callback: () => void) {}

  cancel(): void {
    this.fifo?.remove(this);
  }
}

class Bell extends Fifo<Alarm> {
  #timer: Timer | undefined;

  constructor(private readonly time: number) {
    super();
    this.#timer = timerAt(time, () => this.#ring());
  }

  ringsAt(time: number): boolean {
    return this.#timer !== undefined && Math.floor(time) === Math.floor(this.time);
  }

  override remove(alarm: Alarm): void {
    super.remove(alarm);
    if (this.first) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #ring(): void {
    this.#timer = undefined;
    for (let alarm = this.first; alarm; alarm = this.first) {
      alarm.cancel();
      alarm.callback();
    }
  }
}
