/** Each check asks whether a family's files, taken together, are all there and up to date. */
import type { Gap, Place } from '../../accounting/gaps.js';
import { concatAll } from '../../collections.js';
import type { Rollout, Stream } from './facts.js';
import { codexGaps } from './gaps.js';
import { isRewind } from './header.js';
import type { Thread } from './threads.js';

export interface Family {
  rootId: string;
  members: readonly Thread[];
  rollouts: readonly Rollout[];
  /** The rollouts, then the streams. */
  sources: readonly (Rollout | Stream)[];
  allThreads: ReadonlyMap<string, Thread>;
}

const ROLLOUT_CHECKS = [absentParents, unnamedChildren, absentReviews, absentReviewerResponses];
const THREAD_CHECKS = [
  absentStartOfRewind,
  rolloutBehindOtherFiles,
  remoteCompactionWithoutStreams,
];

export function checkFamily(family: Family): Gap[] {
  const gaps = absentOrStaleChildren(family);
  if (family.rollouts.length === 0) return gaps;
  return gaps.concat(
    concatAll(ROLLOUT_CHECKS, (check) => check(family)),
    concatAll(family.members, (thread) => concatAll(THREAD_CHECKS, (check) => check(thread))),
  );
}

const missing = (place: Place, detail: string): Gap =>
  codexGaps.at('rollout_missing', place, { detail });
const stale = (place: Place, detail: string): Gap =>
  codexGaps.at('rollout_stale', place, { detail });

function absentParents({ rollouts, allThreads, rootId }: Family): Gap[] {
  return concatAll(rollouts, (rollout) => {
    const { role, parentId, id } = rollout.header;
    const isOrphan =
      parentId === undefined
        ? role !== 'root' && id === rootId
        : !allThreads.get(parentId)?.rollouts.length;
    return isOrphan ? [missing(rollout, `the parent ${parentId ?? 'thread'}`)] : [];
  });
}

function absentOrStaleChildren({ sources, allThreads }: Family): Gap[] {
  return concatAll(sources, ({ file, mentions }) =>
    concatAll(mentions, ({ threadId, line, completedTurn }) => {
      const child = allThreads.get(threadId)?.rollouts ?? [];
      if (child.length === 0) return [missing({ file, line }, `thread ${threadId}`)];
      if (!completedTurn || child.some((it) => it.closedTurns.includes(completedTurn))) return [];
      return [stale(child[0] as Rollout, `turn ${completedTurn} is not closed`)];
    }),
  );
}

function unnamedChildren({ rollouts, allThreads }: Family): Gap[] {
  const named = new Set(concatAll(rollouts, ({ mentions }) => mentions.map((it) => it.threadId)));
  return concatAll(rollouts, ({ header: { role, id, parentId } }) => {
    const parent = allThreads.get(parentId ?? '')?.rollouts[0];
    if (role !== 'spawned' || !parent || named.has(id)) return [];
    return [stale(parent, `its child ${id} is not named`)];
  });
}

function absentReviews({ rollouts }: Family): Gap[] {
  const reviews = concatAll(rollouts, (root) =>
    root.reviews.map(({ line }) => ({ file: root.file, line })),
  );
  const children = rollouts.filter(({ header }) => header.role === 'review');
  return reviews.slice(children.length).map((place) => missing(place, 'the thread of a review'));
}

function absentReviewerResponses({ rollouts }: Family): Gap[] {
  const copies = concatAll(rollouts, (rollout) => rollout.reviewerCalls);
  if (copies.length === 0) return [];
  const recorded = new Set(
    concatAll(rollouts, ({ calls }) => calls.map((call) => call.responseId)),
  );
  return copies
    .filter((copy) => !recorded.has(copy.responseId))
    .map((copy) => missing(copy, "the automatic reviewer's thread"));
}

function absentStartOfRewind({ rollouts }: Thread): Gap[] {
  const [first] = rollouts;
  if (!first || rollouts.some(({ header }) => !isRewind(header))) return [];
  return [missing(first, 'the file from before the rewind')];
}

function rolloutBehindOtherFiles({ rollouts, streams, diverged }: Thread): Gap[] {
  const [first] = rollouts;
  if (!first) return [];
  if (diverged) return [stale(first, `the copy in ${diverged.file} differs`)];
  const reach = Math.max(...rollouts.map((rollout) => rollout.peakInput));
  const ahead =
    streams.find(({ total }) => (total?.counts.input_tokens ?? 0) > reach) ??
    streams[turnsOf(rollouts)];
  return ahead ? [stale(first, `${ahead.file} goes further`)] : [];
}

/** Only the stream shows a compaction attempt that was cut and retried. */
function remoteCompactionWithoutStreams({ rollouts, streams }: Thread): Gap[] {
  if (streams.length >= turnsOf(rollouts)) return [];
  return concatAll(rollouts, ({ file, remoteCompactionLine: line }) =>
    line === undefined ? [] : [codexGaps.at('codex_remote_compaction', { file, line })],
  );
}

export function turnsOf(rollouts: readonly Rollout[]): number {
  return rollouts.reduce((sum, rollout) => sum + rollout.turns, 0);
}
