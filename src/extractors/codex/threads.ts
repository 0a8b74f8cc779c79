import type { Entry } from '../../accounting/evidence.js';
import { getOrCreate, groupBy } from '../../collections.js';
import { settleCopies, type Candidate } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import type { CodexFacts, Rollout, Stream } from './facts.js';
import { rolloutKey } from './header.js';

/** All that the files hold of one thread, with each copy set aside. */
export interface Thread {
  id: string;
  /** Oldest first. There is more than one if the thread was rewound. */
  rollouts: Rollout[];
  /** One for each invocation. */
  streams: Stream[];
  files: string[];
  copies: string[];
  /** A copy that is neither the same as another nor an earlier state of it. */
  diverged?: Rollout;
}

export function gatherThreads(files: readonly ScannedFile<CodexFacts>[]): Map<string, Thread> {
  const byPath = new Map(files.map((file) => [file.path, file]));
  const threads = new Map<string, Thread>();
  const threadOf = (id: string): Thread =>
    getOrCreate(threads, id, () => ({ id, rollouts: [], streams: [], files: [], copies: [] }));
  const settle = <Part extends Rollout | Stream>(
    thread: Thread,
    parts: Part[],
    marksOf: (part: Part) => Candidate['marks'],
  ): Part[] => {
    const settled = settleCopies(parts, (part) => ({
      file: byPath.get(part.file) as ScannedFile<CodexFacts>,
      marks: parts.length > 1 ? marksOf(part) : [],
    }));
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
  for (const [id, copies] of groupStreams(streams, rollouts)) {
    const thread = threadOf(id);
    thread.streams = settle(thread, copies, ({ marks }) => marks);
  }
  return threads;
}

/** The copies of each rollout. One that has lost its header is known by its last call. */
function groupRollouts(rollouts: readonly Rollout[]): Map<Rollout, Rollout[]> {
  const keyOf = (call: Entry): string => `${call.time} ${tokensOf(call)}`;
  const owners = new Map<string, Rollout>();
  if (rollouts.some(({ header }) => header.isMissing)) {
    for (const rollout of rollouts.filter(({ header }) => !header.isMissing)) {
      for (const call of rollout.calls) owners.set(keyOf(call), rollout);
    }
  }
  const firsts = new Map<string, Rollout>();
  return groupBy(rollouts, (rollout) => {
    const last = rollout.header.isMissing ? rollout.calls.at(-1) : undefined;
    const owner = (last && owners.get(keyOf(last))) ?? rollout;
    return getOrCreate(firsts, rolloutKey(owner.header), () => owner);
  });
}

/** A copy must have no call that the fuller one lacks, and no more lines. */
function rolloutMarks({ calls, size }: Rollout): Candidate['marks'] {
  const repeats = new Map<string, number>();
  const callMarks = calls.map(tokensOf).map((tokens) => {
    repeats.set(tokens, (repeats.get(tokens) ?? 0) + 1);
    return `${tokens} ${repeats.get(tokens)}`;
  });
  return [...Array(size).keys(), ...callMarks];
}

/**
 * The streams of each thread. A stream names no thread if it has lost its first line, or is from
 * before 0.45. It then goes with a rollout that has its calls, or a stream that has its last record.
 */
function groupStreams(
  streams: readonly Stream[],
  rollouts: readonly Rollout[],
): Map<string, Stream[]> {
  if (streams.every(({ isNamed }) => isNamed)) return groupBy(streams, ({ threadId }) => threadId);
  const byFirstCall = groupBy(rollouts, ({ calls: [first] }) => first && tokensOf(first));
  const rolloutOf = ({ calls = [] }: Stream): Rollout | undefined =>
    calls[0] && byFirstCall.get(tokensOf(calls[0]))?.find((it) => startsWith(it.calls, calls));
  const holders = new Map<unknown, string>();
  const fullestFirst = streams.toSorted(
    (a, b) => Number(b.isNamed) - Number(a.isNamed) || b.marks.length - a.marks.length,
  );
  return groupBy(fullestFirst, (stream) => {
    const { isNamed, threadId, marks, total, calls } = stream;
    const holder = (total ?? calls) && holders.get(marks.at(-1));
    const id = isNamed ? threadId : (holder ?? rolloutOf(stream)?.header.id ?? threadId);
    for (const mark of marks) holders.set(mark, id);
    return id;
  });
}

function startsWith(calls: readonly Entry[], start: readonly Entry[]): boolean {
  return start.every((call, at) => calls[at] && tokensOf(calls[at]) === tokensOf(call));
}

function tokensOf({ counts }: Entry): string {
  return `${counts.input_tokens} ${counts.output_tokens}`;
}
