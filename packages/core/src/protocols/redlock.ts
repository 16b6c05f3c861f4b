import type { Attempt, Done, Holder, Protocol, ReleaseMode, Update, Watch } from '../base/contracts.js';
import { Fault, type FaultKind } from '../base/fault.js';
import { backoffMs, now, soon } from '../base/time.js';
import type { VotingMutex } from './mutex.js';
import type { Quorum, Turnout } from './quorum.js';

const ignore = (): void => undefined;

/** The plain lock, held on a majority of independent servers. The engine checks what is left of the lease. */
export class RedLock implements Protocol {
  readonly kind = 'lock';
  readonly capacity = 1;
  /** Rounds in a row with no majority. A holder whose third node has died looks like that for its whole lease. */
  #splits = 0;
  /** The nodes that are known to have nothing from the latest round. */
  #untouched: { owner: string; nodes: Set<number> } | undefined;

  constructor(
    private readonly quorum: Quorum,
    readonly name: string,
    private readonly nodes: VotingMutex[],
  ) {}

  attempt(attempt: Attempt, done: Done): void {
    const { quorum, nodes } = this;
    const { owner } = attempt;
    const untouched = new Set<number>();
    this.#untouched = { owner, nodes: untouched };
    const rivals = new Map<string, number>();
    let votes = 0;
    let busy = -Infinity;
    let heldByRival = false;

    quorum.poll<number | [number, string]>({
      ask: (node, answer) => {
        nodes[node]!.vote(attempt, (fault, vote, sentAt) => {
          if (fault ? !fault.mayHaveRun : typeof vote !== 'number') untouched.add(node);
          answer(fault, vote, sentAt);
        });
      },
      count: (node, answer) => {
        if (typeof answer === 'number') return ++votes >= quorum.majority;
        const [wait, holder] = answer;
        if (holder === owner) quorum.misconfigured ??= new Fault('refused', 'two RedLock nodes are the same server');
        busy = Math.max(busy, wait);
        rivals.set(holder, (rivals.get(holder) ?? 0) + 1);
        return (heldByRival ||= rivals.get(holder)! >= quorum.majority);
      },
      conclude: (turnout) => {
        if (heldByRival || votes >= quorum.majority) this.#splits = 0;
        if (quorum.misconfigured) done(quorum.misconfigured, 0, 0);
        else if (votes >= quorum.majority) done(undefined, 1, turnout.sentAt);
        else {
          // Only a round that others could have taken for a majority needs to wake them, or to be undone for sure.
          const looksHeld = quorum.size - untouched.size >= quorum.majority;
          for (const node of nodes.keys()) {
            if (!untouched.has(node)) this.#releaseOn(node, owner, 0, looksHeld ? 'undo' : 'hand-over', ignore);
          }
          if (turnout.answers < quorum.majority)
            done(this.#noMajority(turnout, looksHeld ? 'unconfirmed' : 'unsent'), 0, 0);
          else done(undefined, heldByRival ? busy : -backoffMs(this.#splits++), turnout.sentAt);
        }
      },
    });
  }

  update(update: Update, done: Done): void {
    // Re-entry is counted locally.
    if (update.count > 0 && !update.confirm) soon(done.bind(undefined, undefined, 1, now()));
    else this.#vote((node, answer) => this.nodes[node]!.update({ ...update, stamp: 0, count: 0 }, answer), false, done);
  }

  release(owner: string, keepMs: number, mode: ReleaseMode, done: Done): void {
    // A slow node may not have run the attempt yet, and its release must not overtake it.
    const ordered = mode === 'announce' ? 'undo' : mode;
    this.#vote((node, answer) => this.#releaseOn(node, owner, keepMs, ordered, answer), true, done);
  }

  watch(owner: string, wake: () => void): Watch {
    // Any majority of subscriptions hears a majority's release.
    const watches = this.nodes.map((mutex) => mutex.watch(owner, wake));
    const { majority } = this.quorum;
    return {
      get heardAt() {
        const times = watches.flatMap(({ heardAt }) => heardAt ?? []);
        return times.sort((a, b) => b - a)[majority - 1];
      },
      stop() {
        for (const watch of watches) watch.stop();
      },
    };
  }

  holders(done: Done<Holder[]>): void {
    const { quorum, nodes } = this;
    const views = new Map<string, Holder[]>();
    let agreed: Holder[] = [];
    quorum.poll<Holder[]>({
      ask: (node, answer) => nodes[node]!.holders(answer),
      count: (_, [holder]) => {
        if (!holder) return false;
        const seen = [...(views.get(holder.owner) ?? []), holder];
        views.set(holder.owner, seen);
        if (seen.length === quorum.majority) agreed = seen.sort((a, b) => a.ttlMs - b.ttlMs).slice(0, 1);
        return agreed.length > 0;
      },
      conclude: (turnout) =>
        done(turnout.answers < quorum.majority ? this.#noMajority(turnout, 'unsent') : undefined, agreed, 0),
    });
  }

  /** The engine is content with a majority. A node that missed its release would refuse votes for the whole lease. */
  #releaseOn(node: number, owner: string, keepMs: number, mode: ReleaseMode, done: Done): void {
    const mutex = this.nodes[node]!;
    const untouched = this.#untouched?.owner === owner ? this.#untouched.nodes : undefined;
    mutex.release(owner, keepMs, mode, (fault, answer, sentAt) => {
      if (fault?.transient && !untouched?.has(node))
        this.quorum.insist((again) => mutex.release(owner, keepMs, 'undo', again));
      done(fault, answer, sentAt);
    });
  }

  /** For writes that answer 0 when the owner holds nothing. A release needs only to have reached a majority. */
  #vote(ask: (node: number, done: Done) => void, reachingIsEnough: boolean, done: Done): void {
    const { quorum } = this;
    let [yes, no, best] = [0, 0, 1];
    const lost = () => no > quorum.size - quorum.majority;
    quorum.poll<number>({
      ask,
      count: (_, answer) => {
        best = Math.max(best, answer);
        if (answer > 0) yes++;
        else no++;
        return yes >= quorum.majority || (lost() && yes + no >= quorum.majority);
      },
      conclude: (turnout) => {
        if (lost()) done(undefined, 0, turnout.sentAt);
        else if ((reachingIsEnough ? turnout.answers : yes) >= quorum.majority) done(undefined, best, turnout.sentAt);
        else done(this.#noMajority(turnout, 'unknown'), 0, 0);
      },
    });
  }

  #noMajority({ faults }: Turnout, kind: FaultKind): Fault {
    const { size, majority } = this.quorum;
    const lasting = faults.filter((fault) => !fault.transient);
    if (lasting.length > size - majority) return lasting[0]!;
    const reason = faults[0] ? `: ${faults[0].message}` : '';
    return new Fault(kind, `fewer than ${majority} of ${size} nodes confirmed${reason}`, new AggregateError(faults));
  }
}
