/** Matches a script call with a keyhold operation whose name starts with one of `names`, in JSON or sent alone. */
export function callTo(...names: string[]): RegExp {
  return new RegExp(`(\\["|\\r\\n)(${names.join('|')})`);
}
