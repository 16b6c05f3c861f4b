import { setImmediate } from 'node:timers';
import type { Fault } from '../base/fault.js';
import { now, soon } from '../base/time.js';
import { CHUNK, encode, splitIntoCalls } from './batch.js';
import { confirm } from './confirm.js';
import type { Connection } from './connection.js';
import { replyFault } from './faults.js';
import type { Link } from './link.js';
import type { Replicas } from './replicas.js';
import type { Operation, Script } from './script.js';

export interface LaneHost {
  readonly clustered: boolean;
  /** Redirects the operation, or hands it the fault. */
  failed(operation: Operation, fault: Fault): void;
}

type Unconfirmed = [operation: Operation, answer: number];

/** The script calls that one WAIT will cover. It confirms only what was written on its own link. */
interface Round {
  readonly link: Link;
  readonly grants: Unconfirmed[];
}

/**
 * Sends operations on one connection, in order, as few script calls.
 * With `replicas`, one WAIT follows each round of calls, and the next round gathers until it returns.
 */
export class Lane {
  #queue: Operation[] = [];
  /** Script calls that Redis has yet to answer. */
  #unanswered = 0;
  #scheduled = false;
  #awaitingTurnEnd = false;
  /** Set from a round's first call until its WAIT leaves, later in the same tick. */
  #round: Round | undefined;
  #confirming = false;
  /** The scripts that the server behind a link has been sent in full. */
  #loaded = new WeakMap<Script, Link>();

  constructor(
    readonly connection: Connection,
    private readonly host: LaneHost,
    private readonly replicas?: Replicas,
  ) {}

  /** Whether an operation pushed now would go out without waiting. */
  get clear(): boolean {
    return !this.#confirming && this.connection.readyLink !== undefined;
  }

  push(operation: Operation): void {
    const length = this.#queue.push(operation);
    const link = length >= CHUNK && !this.#confirming ? this.connection.readyLink : undefined;
    if (link) {
      this.#send(link, this.#queue.splice(0));
      if (this.#round) this.#schedule();
    } else if (this.#unanswered === 0) this.#schedule();
    else if (!this.#awaitingTurnEnd) {
      // Under load, the other callbacks of this event-loop turn may join the batch.
      // If fake timers freeze setImmediate, the last answer flushes the queue.
      this.#awaitingTurnEnd = true;
      setImmediate(this.#endTurn);
    }
  }

  readonly #endTurn = (): void => {
    this.#awaitingTurnEnd = false;
    this.#schedule();
  };

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    soon(this.#open);
  }

  readonly #open = (): void => {
    if (this.#round) this.#flush(this.#round.link);
    else if (this.#queue.length > 0) this.connection.open(this.#flush);
    else this.#scheduled = false;
  };

  readonly #flush = (link: Link | undefined, fault?: Fault): void => {
    this.#scheduled = false;
    if (!link) for (const operation of this.#queue.splice(0)) this.host.failed(operation, fault!);
    else if (!this.#confirming) this.#sendRest(link);
    else if (this.#queue.some(isUndo)) {
      // An undo cannot wait for the next round: if the server has gone silent, this link will not see one.
      const undos = this.#queue.filter(isUndo);
      this.#queue = this.#queue.filter((operation) => !isUndo(operation));
      this.#send(link, undos);
    }
  };

  /** Empties the queue, and ends the round with its WAIT. */
  #sendRest(link: Link): void {
    if (!this.replicas) this.#send(link, this.#queue.splice(0));
    else {
      link.together(() => {
        this.#send(link, this.#queue.splice(0));
        if (this.#round) this.#confirm(this.#round);
      });
    }
  }

  #send(link: Link, operations: Operation[]): void {
    if (this.replicas && operations.some(({ route }) => route === 'confirmed')) this.#round ??= { link, grants: [] };
    const sentAt = now();
    for (const operation of operations) operation.sentAt = sentAt;
    const batches = splitIntoCalls(operations);
    if (batches.length === 1) this.#run(link, operations);
    else link.together(() => batches.forEach((batch) => this.#run(link, batch)));
  }

  #run(link: Link, batch: Operation[]): void {
    const { script, asking } = batch[0]!;
    const grants = this.#round?.grants;
    const loaded = this.#loaded.get(script) === link;
    if (!loaded) this.#loaded.set(script, link);

    const { sha, text } = script.source(this.host.clustered);
    const args = encode(loaded ? sha : text, batch);

    if (asking) link.call('asking', [], () => undefined);
    this.#unanswered++;
    link.call(loaded ? 'evalsha' : 'eval', args, (fault, replies) => {
      if (--this.#unanswered === 0 && this.#queue.length > 0) this.#schedule();
      if (fault) this.#refused(batch, fault, link);
      else this.#deliver(batch, batch.length === 1 ? [replies] : (replies as unknown[]), grants);
    });
  }

  #deliver(batch: Operation[], replies: unknown[], grants: Unconfirmed[] | undefined): void {
    for (let i = 0; i < batch.length; i++) {
      const operation = batch[i]!;
      const reply = replies[i];
      if (typeof reply === 'string') this.host.failed(operation, replyFault(reply));
      else if (grants && operation.route === 'confirmed' && (reply as number) > 0)
        grants.push([operation, reply as number]);
      else operation.done(undefined, reply as never, operation.sentAt);
    }
  }

  /** The call failed as a whole. A retry goes through the queue again, so that it gets a WAIT of its own. */
  #refused(batch: Operation[], fault: Fault, link: Link): void {
    const forgotten = fault.message.includes('NOSCRIPT');
    if (forgotten) this.#loaded.delete(batch[0]!.script);
    const divisible = batch.length > 1 && (fault.kind === 'refused' || /\b(TRYAGAIN|ASK)\b/.test(fault.message));
    for (const operation of batch) {
      if (link.fault || !(forgotten || divisible)) this.host.failed(operation, fault);
      else {
        operation.alone ||= !forgotten;
        this.push(operation);
      }
    }
  }

  #confirm({ link, grants }: Round): void {
    this.#round = undefined;
    this.#confirming = true;
    confirm(link, this.replicas!, (fault) => {
      this.#confirming = false;
      // Redis works on the next round while these callers run.
      // After a fault that round waits instead, so that their undos go ahead of its WAIT.
      if (!fault) this.#open();
      for (const [operation, answer] of grants) {
        if (fault) this.host.failed(operation, fault);
        else operation.done(undefined, answer as never, operation.sentAt);
      }
      this.#schedule();
    });
  }
}

const isUndo = ({ route }: Operation): boolean => route === 'undo';
