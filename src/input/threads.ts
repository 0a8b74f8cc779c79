import { availableParallelism } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { parentPort, Worker, workerData } from 'node:worker_threads';
import { InputError } from '../errors.js';
import { addressSpaceCap } from './address-space.js';
import { fromColumn, toColumn, type Column } from './columns.js';
import { MIB } from './limits.js';

type Work<Job, Result> = (job: Job) => Promise<Result>;

interface Assignment<Job> {
  jobs: readonly Job[];
  /** The index of the next job that no thread has taken. */
  next: Int32Array;
}

type Done<Result> = { index: number; result: Result };
type Message = { done: Column } | { refusal: string };

const MAX_THREADS = 8;
const BYTES_PER_THREAD = 128 * MIB;
const BYTES_FOR_LAST_CORE = 1536 * MIB;
/** What a thread and its kernel may reserve, with room left for a database. */
const ADDRESSES_PER_THREAD = 3072 * MIB;
/** How often a thread hands over its results and lets other events run. */
const BREATHER_MS = 20;

/**
 * How many more threads pay, for work that is like reading so many bytes of plain text. Each thread
 * loads the code again, and has it compiled again by V8's own background threads. These keep one
 * core busy for the first second, so the last core is only worth taking for longer work.
 */
export function helperThreadsFor(jobs: number, bytes: number): number {
  const cores = availableParallelism() - (bytes < BYTES_FOR_LAST_CORE ? 1 : 0);
  const wanted = Math.min(jobs, Math.ceil(bytes / BYTES_PER_THREAD), cores, MAX_THREADS);
  if (wanted <= 1) return 0;
  return Math.max(0, Math.min(wanted, Math.floor(addressSpaceCap() / ADDRESSES_PER_THREAD)) - 1);
}

/** Does each job once, on this thread and on `helpers` more, each of which runs `serveJobs`. */
export async function shareJobs<Job, Result>(
  jobs: readonly Job[],
  work: Work<Job, Result>,
  helpers: { count: number; script: URL },
  onResult: (index: number, result: Result) => void,
): Promise<void> {
  const assignment = { jobs, next: new Int32Array(new SharedArrayBuffer(4)) };
  let undone = jobs.length;
  let workers: Worker[] = [];
  try {
    await new Promise<void>((resolve, reject) => {
      const collect = (done: Done<Result>[]): void => {
        for (const { index, result } of done) onResult(index, result);
        if ((undone -= done.length) === 0) resolve();
      };
      const receive = (message: Message): void => {
        if ('refusal' in message) reject(new InputError(message.refusal));
        else collect(fromColumn(message.done) as Done<Result>[]);
      };
      workers = Array.from({ length: helpers.count }, () =>
        new Worker(helpers.script, { workerData: assignment, execArgv: [] })
          .on('message', receive)
          .on('error', reject),
      );
      takeJobs(assignment, work, collect).catch(reject);
    });
  } finally {
    Atomics.store(assignment.next, 0, jobs.length);
    for (const worker of workers) void worker.terminate();
  }
}

export async function serveJobs<Job, Result>(work: Work<Job, Result>): Promise<void> {
  const send = (message: Message): void => parentPort?.postMessage(message);
  try {
    await takeJobs(workerData as Assignment<Job>, work, (done) => send({ done: toColumn(done) }));
  } catch (error) {
    // An error's class does not survive the passage between threads.
    if (!(error instanceof InputError)) throw error;
    send({ refusal: error.message });
  }
}

async function takeJobs<Job, Result>(
  { jobs, next }: Assignment<Job>,
  work: Work<Job, Result>,
  handOver: (done: Done<Result>[]) => void,
): Promise<void> {
  let done: Done<Result>[] = [];
  let lastBreather = Date.now();
  for (let index; (index = Atomics.add(next, 0, 1)) < jobs.length;) {
    done.push({ index, result: await work(jobs[index] as Job) });
    if (Date.now() - lastBreather < BREATHER_MS) continue;
    handOver(done);
    done = [];
    await setImmediate();
    lastBreather = Date.now();
  }
  handOver(done);
}
