import { countsAgree } from '../../accounting/counts.js';
import type { Entry } from '../../accounting/evidence.js';
import { concatAll, getOrCreate, groupBy } from '../../collections.js';
import { damagedFiles, dropStaleCopies, type Copy } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import type { CodexFacts, Rollout, Stream } from './facts.js';
import { rolloutKey } from './header.js';

/** All that the files hold of one thread. */
export interface Thread {
  id: string;
  /** More than one if the thread was rewound, or if copies of it disagree. */
  rollouts: Rollout[];
  streams: Stream[];
  stale: Copy[];
  /** A copy that is neither the same as another nor an earlier state of it. */
  diverged?: Rollout;
}

export function gatherThreads(files: readonly ScannedFile<CodexFacts>[]): Map<string, Thread> {
  const isDamaged = damagedFiles(files);
  const threads = new Map<string, Thread>();
  const threadOf = (id: string): Thread =>
    getOrCreate(threads, id, () => ({ id, rollouts: [], streams: [], stale: [] }));

  const rollouts = concatAll(files, ({ facts }) => facts.rollouts);
  for (const copies of groupBy(rollouts, ({ header }) => rolloutKey(header)).values()) {
    const { kept, stale } = dropStaleCopies(
      copies,
      (a, b) => startsWith(a.calls, b.calls),
      isDamaged,
    );
    const [fullest, ...diverged] = kept as [Rollout, ...Rollout[]];
    const thread = threadOf(fullest.header.id);
    thread.rollouts.push(fullest);
    thread.stale.push(...stale, ...diverged);
    thread.diverged ??= diverged[0];
  }

  const streams = concatAll(files, ({ facts }) => facts.streams);
  const threadIdOf = (stream: Stream): string =>
    matchOldStream(stream, rollouts) ?? stream.threadId;
  for (const [id, copies] of groupBy(streams, threadIdOf)) {
    const { kept, stale } = dropStaleCopies(
      copies,
      (a, b) => a.trail.startsWith(b.trail),
      isDamaged,
    );
    const thread = threadOf(id);
    thread.streams = kept;
    thread.stale.push(...stale);
  }
  return threads;
}

/** A stream from before 0.45 names no thread, so it is known by its calls. */
function matchOldStream({ calls }: Stream, rollouts: readonly Rollout[]): string | undefined {
  if (!calls?.length) return undefined;
  return rollouts.find((rollout) => startsWith(rollout.calls, calls))?.header.id;
}

function startsWith(calls: readonly Entry[], start: readonly Entry[]): boolean {
  return start.every(({ counts }, index) => {
    const call = calls[index];
    return call !== undefined && countsAgree(call.counts, counts);
  });
}
