/** Gathers what the files hold of each thread, and sets aside the copies. */
import type { Entry } from '../../accounting/evidence.js';
import { getOrCreate, groupBy, repeatCounter } from '../../collections.js';
import { settleCopies, type Candidate } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { keyOf } from './running-total.js';
import type { Rollout } from './scan-rollout.js';
import type { Stream } from './scan-stream.js';
import type { CodexFacts } from './scan.js';

export interface Thread {
  id: string;
  /** Oldest first. There is more than one if the thread was rewound. */
  rollouts: Rollout[];
  /** One for each invocation. */
  streams: Stream[];
  /**
   * Files that name no thread get an id from their content. These are the ids of such files that
   * turned out to be this thread's. They become aliases, since saved reports can hold them.
   */
  madeUpIds: string[];
  files: string[];
  copies: string[];
  /** A copy that is neither the same as another nor an earlier state of it. */
  diverged?: Rollout;
}

export function gatherThreads(files: readonly ScannedFile<CodexFacts>[]): Map<string, Thread> {
  const byPath = new Map(files.map((file) => [file.path, file]));
  const threads = new Map<string, Thread>();
  const threadOf = (id: string): Thread =>
    getOrCreate(threads, id, () => ({
      id,
      rollouts: [],
      streams: [],
      madeUpIds: [],
      files: [],
      copies: [],
    }));
  const settle = <Part extends Rollout | Stream>(
    thread: Thread,
    parts: Part[],
    marksOf: (part: Part) => Candidate['marks'],
  ): Part[] => {
    const settled = settleCopies(parts, (part) => ({
      file: byPath.get(part.file) as ScannedFile<CodexFacts>,
      marks: parts.length > 1 ? marksOf(part) : [],
    }));
    for (const part of parts) {
      const id = 'header' in part ? part.header.id : part.threadId;
      if (id !== thread.id) thread.madeUpIds.push(id);
    }
    thread.files = thread.files.concat(settled.files);
    thread.copies = thread.copies.concat(settled.copies);
    return settled.kept;
  };

  const rollouts = files.flatMap(({ facts }) => facts.rollouts);
  for (const [{ header }, copies] of groupRollouts(rollouts)) {
    const thread = threadOf(header.id);
    const [fullest, diverged] = settle(thread, copies, rolloutMarks) as [Rollout, ...Rollout[]];
    thread.rollouts.push(fullest);
    thread.rollouts.sort((a, b) => (a.header.startedAt ?? 0) - (b.header.startedAt ?? 0));
    thread.diverged ??= diverged;
  }
  const streams = files.flatMap(({ facts }) => facts.streams);
  for (const [id, copies] of groupStreams(streams, [...threads.values()])) {
    const thread = threadOf(id);
    thread.streams = settle(thread, copies, ({ marks }) => marks);
  }
  return threads;
}

/** The copies of each rollout. One that has lost its header is known by its last call. */
function groupRollouts(rollouts: readonly Rollout[]): Map<Rollout, Rollout[]> {
  const identityOf = (call: Entry): string => `${call.time} ${tokensOf(call)}`;
  const owners = new Map<string, Rollout>();
  if (rollouts.some(({ header }) => header.isMissing)) {
    for (const rollout of rollouts.filter(({ header }) => !header.isMissing)) {
      for (const call of rollout.calls) owners.set(identityOf(call), rollout);
    }
  }
  const firsts = new Map<string, Rollout>();
  return groupBy(rollouts, (rollout) => {
    const last = rollout.header.isMissing ? rollout.calls.at(-1) : undefined;
    const owner = (last && owners.get(identityOf(last))) ?? rollout;
    return getOrCreate(firsts, owner.header.key, () => owner);
  });
}

/**
 * One mark for each line and one for each call, so that a rollout is a copy only of one that has
 * all its calls and at least as many lines.
 */
function rolloutMarks({ calls, size }: Rollout): Candidate['marks'] {
  const timesSeen = repeatCounter();
  const callMarks = calls.map(tokensOf).map((tokens) => `${tokens} ${timesSeen(tokens)}`);
  return [...Array(size).keys(), ...callMarks];
}

/**
 * The streams of each thread. A stream names no thread if it has lost its first line, or is from
 * before 0.45. It then goes with a rollout that has its calls, or a stream that has all its records.
 */
function groupStreams(
  streams: readonly Stream[],
  threads: readonly Thread[],
): Map<string, Stream[]> {
  if (streams.every(({ isNamed }) => isNamed)) return groupBy(streams, ({ threadId }) => threadId);
  const callsOf = ({ rollouts }: Thread): Entry[] => rollouts[0]?.calls ?? [];
  const byFirstCall = groupBy(threads, (it) => callsOf(it)[0] && tokensOf(callsOf(it)[0] as Entry));
  const threadOf = ({ calls = [] }: Stream): Thread | undefined =>
    calls[0] && byFirstCall.get(tokensOf(calls[0]))?.find((it) => startsWith(callsOf(it), calls));
  const holders = new Map<unknown, { id: string; marks: Set<unknown> }[]>();
  const holderOf = ({ marks }: Stream): string | undefined => {
    const [rarest] = marks
      .map((mark) => holders.get(mark) ?? [])
      .sort((a, b) => a.length - b.length);
    return rarest?.find((holder) => marks.every((mark) => holder.marks.has(mark)))?.id;
  };
  const fullestFirst = streams.toSorted(
    (a, b) => Number(b.isNamed) - Number(a.isNamed) || b.marks.length - a.marks.length,
  );
  return groupBy(fullestFirst, (stream) => {
    const { isNamed, threadId, marks } = stream;
    const id = isNamed ? threadId : (holderOf(stream) ?? threadOf(stream)?.id ?? threadId);
    const holder = { id, marks: new Set(marks) };
    for (const mark of holder.marks) getOrCreate(holders, mark, () => []).push(holder);
    return id;
  });
}

function startsWith(calls: readonly Entry[], start: readonly Entry[]): boolean {
  return start.every((call, at) => calls[at] && tokensOf(calls[at]) === tokensOf(call));
}

function tokensOf({ counts }: Entry): string {
  return keyOf(counts);
}
