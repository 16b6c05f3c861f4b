import { inspect } from 'node:util';

/**
 * Follows the function that awaited a grant, to tell whether it is still running or has returned while holding.
 * Its next step is the last promise with a parent that its current step creates.
 */
export class Trail {
  #step: object | undefined;
  #runningId = -1;
  #earlier: Trail | undefined;
  #mergedInto: Trail | undefined;

  constructor(
    /** The async id of the first step, which counts as a grant too. */
    readonly id: number,
    /** Another continuation of the same grant. */
    readonly sibling: Trail | undefined,
    /** Left out if nothing needs following, so that the promise is not kept alive. */
    step?: object,
    /** The trail that this step may also belong to, when one function takes several locks. */
    earlier?: Trail,
  ) {
    this.#step = step;
    this.#earlier = earlier;
  }

  /** The running step `current` has made `next`. Returns the trail that `next` continues, if any. */
  advance(current: object, currentId: number, next: object): Trail | undefined {
    if (this.#mergedInto) return this.#mergedInto.advance(current, currentId, next);
    if (this.#step === current) {
      const earlier = this.#earlier;
      this.#earlier = undefined;
      // The newer joins the older, so a long hold does not keep the trail of every short one after it.
      if (earlier && earlier.#step === current) return (this.#mergedInto = earlier).advance(current, currentId, next);
      this.#runningId = currentId;
    } else if (this.#runningId !== currentId) return undefined;
    this.#step = next;
    return this;
  }

  /** Only for the rare unlock without a context: attaching a handler would swallow the user's unhandled rejection. */
  get ended(): boolean {
    const step = (this.#mergedInto ?? this).#step;
    return !/^[^{]*\{\s*<pending>/.test(inspect(step, { depth: 0, colors: false, customInspect: false }));
  }
}
