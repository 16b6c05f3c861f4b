import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';

/** A Java method's result, and when it ran, in epoch ms. */
export interface Reply<T> {
  value: T;
  startedAt: number;
  endedAt: number;
}

type Answer = Reply<unknown> & { id: number; error?: string };

/** One of the Java programs, running. It ends when this process does. */
export class Jvm {
  readonly #child: ChildProcessByStdio<Writable, Readable, null>;
  readonly #ended: Promise<Error>;
  readonly #pending = new Map<number, (answer: Answer) => void>();
  #lastId = 0;

  constructor(classPath: string, main: string, args: string[], jvmOptions: string[] = []) {
    const options = ['-cp', classPath, '-Dorg.slf4j.simpleLogger.defaultLogLevel=error', ...jvmOptions];
    const child = spawn('java', [...options, `keyhold.interop.${main}`, ...args], {
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    this.#child = child;
    this.#ended = new Promise((resolve) => {
      child.on('error', resolve);
      child.on('close', (code, signal) => {
        resolve(new Error(`Java's ${main} ended (${String(signal ?? code)})`));
      });
    });
    // A broken pipe means that it has ended, which `#ended` reports.
    child.stdin.on('error', () => undefined);
    createInterface(child.stdout).on('line', (line) => {
      const answer = JSON.parse(line) as Answer;
      this.#pending.get(answer.id)!(answer);
      this.#pending.delete(answer.id);
    });
  }

  /** Runs a request on the Java thread of that name. */
  async call<T>(request: object = {}, thread = 'main'): Promise<Reply<T>> {
    const id = ++this.#lastId;
    const answered = new Promise<Answer>((resolve) => this.#pending.set(id, resolve));
    this.#child.stdin.write(`${JSON.stringify({ ...request, id, thread })}\n`);
    const answer = await Promise.race([answered, this.#ended]);
    if (answer instanceof Error) throw answer;
    if (answer.error !== undefined) throw new Error(answer.error);
    return answer as Reply<T>;
  }

  /** Ends it as a crash would: nothing is released. */
  async kill(): Promise<void> {
    this.#child.kill('SIGKILL');
    await this.#ended;
  }
}
