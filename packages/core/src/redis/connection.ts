import type { Fault } from '../base/fault.js';
import { now } from '../base/time.js';
import { Link, type Dial } from './link.js';

/** After a failure to connect, callers get that failure for this long, so that many of them make few attempts. */
const COOL_DOWN_MS = 50;

type Opened = (link: Link | undefined, fault?: Fault) => void;

/** A link that is opened when needed, and again after it ends. */
export class Connection {
  #link: Link | undefined;
  #callers: Opened[] = [];
  #failure: Fault | undefined;
  #failedAt = 0;

  constructor(
    private readonly dial: Dial,
    private readonly timeoutMs: number,
    private readonly onEnd: (link: Link, fault: Fault) => void,
  ) {}

  get readyLink(): Link | undefined {
    return this.#link?.ready ? this.#link : undefined;
  }

  /** Calls back with a ready link, or with why there is none. It may do so synchronously. */
  open(opened: Opened): void {
    const failure = this.#failure;
    if (this.#link?.ready) opened(this.#link);
    else if (failure && (failure.kind === 'closed' || now() - this.#failedAt < COOL_DOWN_MS))
      opened(undefined, failure);
    else {
      this.#callers.push(opened);
      this.#link ??= this.#connect();
    }
  }

  /** Ends the present link. A `closed` fault is final. */
  end(fault: Fault): void {
    if (fault.kind === 'closed') this.#failure = fault;
    this.#link?.end(fault);
  }

  #connect(): Link {
    const link: Link = new Link(
      this.dial,
      this.timeoutMs,
      () => {
        this.#failure = undefined;
        for (const opened of this.#callers.splice(0)) opened(link);
      },
      (fault) => {
        this.#link = undefined;
        if (!link.ready) {
          this.#failure = fault;
          this.#failedAt = now();
        }
        this.onEnd(link, fault);
        for (const opened of this.#callers.splice(0)) opened(undefined, fault);
      },
    );
    return link;
  }
}
