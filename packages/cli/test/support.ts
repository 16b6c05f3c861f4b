import { spawn } from 'node:child_process';
import { join } from 'node:path';

const BIN = join(__dirname, '../dist/keyhold.js');

export const JAVA = '0b9e3c1e-52f7-4d0a-9c55-7f1f0a6b2d11:42';

/** Starts the built CLI. It inherits only PATH, so it can reach no server but those that the test names. */
export function start(args, env = {}) {
  const child = spawn(process.execPath, [BIN, ...args], { env: { PATH: process.env.PATH, ...env } });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  const done = new Promise((resolve) => child.on('close', (code) => resolve({ code, ...output })));
  return { child, output, done };
}

export const keyhold = (args, env = {}) => start(args, env).done;

export async function keyholdJson(args, env = {}) {
  const { stdout, ...rest } = await keyhold([...args, '--json'], env);
  if (!stdout) throw new Error(rest.stderr);
  return { ...rest, json: JSON.parse(stdout) };
}

/** The options that reach a topology. */
export function flagsFor({ address }, scheme = 'redis') {
  const urls = (nodes) => nodes.flatMap(({ host, port }) => ['--redis', `${scheme}://${host}:${port}`]);
  if (address.kind === 'cluster') return [...urls(address.nodes), '--cluster'];
  if (address.kind === 'sentinel') return [...urls(address.sentinels), '--sentinel', address.name];
  return urls([address]);
}
