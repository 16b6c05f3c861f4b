/**
 * Matches a script call with a keyhold operation whose name starts with one of `names`, in JSON or sent alone.
 * A key that starts with one of them matches too, so name the locks otherwise.
 */
export function callTo(...names: string[]): RegExp {
  return new RegExp(`(\\["|\\r\\n)(${names.join('|')})`);
}
