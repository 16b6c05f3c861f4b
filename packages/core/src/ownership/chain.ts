import type { Trail } from './trail.js';

/** One call's claim on a lock, from the request until it can no longer matter to anyone. */
export interface Claim {
  readonly name: string;
  /** Claims that come with this one. */
  readonly members: readonly Claim[] | undefined;
  readonly spent: boolean;
  /** It was refused or lost, and is kept only so that a later unlock gets the right answer. */
  readonly lingering: boolean;
  /** Whether it matters if the function that acquired it returns while holding. */
  readonly mayComeLoose: boolean;
  /** The async id of the promise that the call returned, if awaiting it gives ownership. */
  grantId: number;
  /** The code that continues from that promise. */
  heirs: Trail | undefined;
}

/**
 * The claims that some code owns, innermost first. A link has one claim, or is folded into an index of many.
 * Links are shared between tasks, so a change to one must not alter which live claims it stands for.
 */
export interface Context {
  claim: Claim | undefined;
  index: Map<string, Claim[]> | undefined;
  parent: Context | undefined;
  /** The number of single links down to the first folded one, or of claims in the index. */
  size: number;
}

const MAX_SINGLE_LINKS = 16;
const NONE: readonly Claim[] = [];

/** Adds a claim. Spent ones are dropped on the way, so a loop of acquisitions keeps a flat heap. */
export function withClaim(context: Context | undefined, claim: Claim): Context {
  if (claim.members) for (const member of claim.members) context = withClaim(context, member);
  while (context?.claim?.spent) context = context.parent;
  if (context?.claim && context.size >= MAX_SINGLE_LINKS) fold(context);
  return { claim, index: undefined, parent: context, size: context?.claim ? context.size + 1 : 1 };
}

export function claimsNamed(context: Context | undefined, name: string): readonly Claim[] {
  let found: Claim[] | undefined;
  for (let link = context; link; link = link.parent) {
    const { claim } = link;
    if (claim) {
      if (claim.name === name && !claim.spent) (found ??= []).push(claim);
    } else {
      for (const indexed of link.index!.get(name) ?? NONE) if (!indexed.spent) (found ??= []).push(indexed);
    }
  }
  return found ?? NONE;
}

/** Indexes merge with older ones of like size, so a task that holds n locks finds one in O(log n). */
function fold(top: Context): void {
  const index = new Map<string, Claim[]>();
  let size = 0;
  const keep = (claim: Claim) => {
    const named = index.get(claim.name);
    // A loop of failed tries, or of leases left to run out, needs only its latest remembered.
    if (claim.spent || (claim.lingering && named && named.length >= MAX_SINGLE_LINKS)) return;
    size++;
    if (named) named.push(claim);
    else index.set(claim.name, [claim]);
  };

  let link: Context | undefined = top;
  for (; link && (link.claim || link.size <= 2 * size + MAX_SINGLE_LINKS); link = link.parent) {
    if (link.claim) keep(link.claim);
    else for (const named of link.index!.values()) named.forEach(keep);
  }
  Object.assign(top, { claim: undefined, index, parent: link, size });
}
