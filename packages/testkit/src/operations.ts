/** Matches a script call with an operation whose name starts with one of `names` in JSON, or is one if sent alone. */
export function callTo(...names: string[]): RegExp {
  const name = `(${names.join('|')})`;
  return new RegExp(`\\["${name}|\\r\\n${name}\\r\\n`);
}
