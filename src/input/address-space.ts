/**
 * Scanning under `ulimit -v`, as on clusters.
 *
 * Node reserves 10 GiB of addresses for each WebAssembly memory, and both the kernel and SQLite have
 * one. Only an option at Node's start turns that off. So where addresses are capped, the files are
 * scanned in a child process that has the option.
 */
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { InputError, messageOf, NothingFoundError } from '../errors.js';

const NODE_OPTION = '--disable-wasm-trap-handler';
/** Under a cap as high as this, every thread's reservation fits. */
const AMPLE_BYTES = 256 * 2 ** 30;

type Message<Progress, Result> =
  { progress: Progress } | { result: Result } | { refusal: string; nothingFound: boolean };

/** Only Linux enforces a cap. */
export function addressSpaceCap(): number {
  try {
    const limits = readFileSync('/proc/self/limits', 'latin1');
    return Number(/^Max address space +(\d+)/m.exec(limits)?.[1] ?? Infinity);
  } catch {
    return Infinity;
  }
}

export function needsChildProcess(): boolean {
  const options = [...process.execArgv, process.env.NODE_OPTIONS ?? ''];
  return addressSpaceCap() < AMPLE_BYTES && !options.some((it) => it.includes(NODE_OPTION));
}

/** Sends one request to a script that calls `answerParent`. */
export async function askChildProcess<Progress, Result>(
  script: URL,
  request: object,
  onProgress: ((progress: Progress) => void) | undefined,
): Promise<Result> {
  const { fork } = await import('node:child_process');
  const heapOptions = process.execArgv.filter((it) => /^--max.old.space.size=/.test(it));
  const child = fork(fileURLToPath(script), {
    execArgv: [NODE_OPTION, ...heapOptions],
    serialization: 'advanced',
  });
  try {
    return await new Promise((resolve, reject) => {
      child.on('error', reject);
      child.on('close', (status, signal) => {
        reject(new Error(`the process that scans the files ended with ${signal ?? status}`));
      });
      child.on('message', (message: Message<Progress, Result>) => {
        if ('progress' in message) onProgress?.(message.progress);
        else if ('result' in message) resolve(message.result);
        else reject(new (message.nothingFound ? NothingFoundError : InputError)(message.refusal));
      });
      child.send(request);
    });
  } finally {
    child.kill();
  }
}

export function answerParent<Request, Progress, Result>(
  work: (request: Request, onProgress: (progress: Progress) => void) => Promise<Result>,
): void {
  const send = (message: Message<Progress, Result>): void => void process.send?.(message);
  process.on('disconnect', () => process.exit());
  process.once('message', async (request: Request) => {
    try {
      send({ result: await work(request, (progress) => send({ progress })) });
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      send({ refusal: messageOf(error), nothingFound: error instanceof NothingFoundError });
    }
  });
}
