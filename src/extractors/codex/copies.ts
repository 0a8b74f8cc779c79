/** Gathers what the files hold of each thread, and sets aside the copies. */
import { countsKey } from '../../accounting/counts.js';
import type { Entry } from '../../accounting/evidence.js';
import { getOrCreate, groupBy, rankedBy, repeatCounter } from '../../collections.js';
import type { Copies, Marks, Paths } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import type { Rollout } from './scan-rollout.js';
import type { Stream } from './scan-stream.js';
import type { CodexFacts } from './scan.js';

export class Thread implements Paths {
  /** Oldest first. There is more than one if the thread was rewound. */
  rollouts: Rollout[] = [];
  /** One for each invocation. */
  streams: Stream[] = [];
  /**
   * Files that name no thread get an id from their content. These are the ids of such files that
   * turned out to be this thread's. They become aliases, since saved reports can hold them.
   */
  madeUpIds: string[] = [];
  files: string[] = [];
  copies: string[] = [];
  /** A copy that is neither the same as another nor an earlier state of it. */
  diverged?: Rollout;

  constructor(readonly id: string) {}
}

export function gatherThreads(
  files: readonly ScannedFile<CodexFacts>[],
  copies: Copies,
): Map<string, Thread> {
  const threads = new Map<string, Thread>();
  /** `ids` are those under which the thread's files were found. */
  const threadOf = (id: string, ids: string[]): Thread => {
    const thread = getOrCreate(threads, id, () => new Thread(id));
    for (const other of ids) if (other !== id) thread.madeUpIds.push(other);
    return thread;
  };

  for (const [{ header }, alike] of groupRollouts(files.flatMap(({ facts }) => facts.rollouts))) {
    const ids = alike.map((it) => it.header.id);
    const thread = threadOf(header.id, ids);
    const [fullest, diverged] = copies.settle(thread, alike, rolloutMarks);
    thread.rollouts.push(fullest as Rollout);
    thread.rollouts.sort((a, b) => (a.header.startedAt ?? 0) - (b.header.startedAt ?? 0));
    thread.diverged ??= diverged;
  }
  const streams = files.flatMap(({ facts }) => facts.streams);
  for (const [id, alike] of groupStreams(streams, [...threads.values()])) {
    const ids = alike.map((it) => it.sessionId);
    const thread = threadOf(id, ids);
    thread.streams = copies.settle(thread, alike, ({ marks }) => marks);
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
function rolloutMarks({ calls, lines }: Rollout): Marks {
  const timesSeen = repeatCounter();
  const callMarks = calls.map(tokensOf).map((tokens) => `${tokens} ${timesSeen(tokens)}`);
  return [...Array(lines).keys(), ...callMarks];
}

/**
 * The streams of each thread. A stream names no thread if it has lost its first line, or is from
 * before 0.45. It then goes with a rollout that has its calls, or a stream that has all its records.
 */
function groupStreams(streams: readonly Stream[], threads: Thread[]): Map<string, Stream[]> {
  if (streams.every((it) => !it.isUnnamed)) return groupBy(streams, (it) => it.sessionId);
  const callsOf = ({ rollouts }: Thread): Entry[] => rollouts[0]?.calls ?? [];
  const byFirstCall = groupBy(threads, (it) => callsOf(it)[0] && tokensOf(callsOf(it)[0] as Entry));
  const threadOf = ({ entries: calls }: Stream): Thread | undefined =>
    calls[0] && byFirstCall.get(tokensOf(calls[0]))?.find((it) => startsWith(callsOf(it), calls));
  const holders = new Map<unknown, { id: string; marks: Set<unknown> }[]>();
  const holderOf = ({ marks }: Stream): string | undefined => {
    const [rarest] = marks.map((it) => holders.get(it) ?? []).sort((a, b) => a.length - b.length);
    return rarest?.find((holder) => marks.every((mark) => holder.marks.has(mark)))?.id;
  };
  const fullestFirst = rankedBy(streams, (it) => [!it.isUnnamed, it.marks.length]);
  return groupBy(fullestFirst, (stream) => {
    const { isUnnamed, sessionId, marks } = stream;
    const id = isUnnamed ? (holderOf(stream) ?? threadOf(stream)?.id ?? sessionId) : sessionId;
    const holder = { id, marks: new Set(marks) };
    for (const mark of holder.marks) getOrCreate(holders, mark, () => []).push(holder);
    return id;
  });
}

function startsWith(calls: readonly Entry[], start: readonly Entry[]): boolean {
  return start.every((call, at) => calls[at] && tokensOf(calls[at]) === tokensOf(call));
}

function tokensOf({ counts }: Entry): string {
  return countsKey(counts);
}
