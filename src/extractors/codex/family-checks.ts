/** Each check asks whether a family's files, taken together, are all there and up to date. */
import type { Gap, Place } from '../../accounting/gaps.js';
import type { Rollout } from './facts.js';
import { codexGaps } from './gaps.js';
import { isRewind } from './header.js';
import type { Thread } from './threads.js';

export interface Family {
  rootId: string;
  members: readonly Thread[];
  rollouts: readonly Rollout[];
  allThreads: ReadonlyMap<string, Thread>;
}

export function checkFamily(family: Family): Gap[] {
  return [
    ...absentParents(family),
    ...absentOrStaleChildren(family),
    ...unnamedChildren(family),
    ...absentReviews(family),
    ...absentReviewerResponses(family),
    ...family.members.flatMap((thread) => [
      ...absentStartOfRewind(thread),
      ...rolloutBehindOtherFiles(thread),
      ...remoteCompactionWithoutStreams(thread),
    ]),
  ];
}

const missing = (place: Place, detail: string): Gap =>
  codexGaps.at('codex_rollout_missing', place, { detail });
const stale = (place: Place, detail: string): Gap =>
  codexGaps.at('codex_rollout_stale', place, { detail });

function absentParents({ rollouts, allThreads, rootId }: Family): Gap[] {
  return rollouts.flatMap((rollout) => {
    const { role, parentId, id } = rollout.header;
    const isOrphan =
      parentId === undefined
        ? role !== 'root' && id === rootId
        : !allThreads.get(parentId)?.rollouts.length;
    return isOrphan ? missing(rollout, `the parent ${parentId ?? 'thread'}`) : [];
  });
}

function absentOrStaleChildren({ members, allThreads }: Family): Gap[] {
  const sources = members.flatMap((thread) => [...thread.rollouts, ...thread.streams]);
  return sources.flatMap(({ file, mentions }) =>
    mentions.flatMap(({ threadId, line, completedTurn }) => {
      const child = allThreads.get(threadId)?.rollouts ?? [];
      if (child.length === 0) return missing({ file, line }, `thread ${threadId}`);
      if (!completedTurn || child.some((it) => it.closedTurns.includes(completedTurn))) return [];
      return stale(child[0] as Rollout, `turn ${completedTurn} is not closed`);
    }),
  );
}

function unnamedChildren({ rollouts, allThreads }: Family): Gap[] {
  const named = new Set(rollouts.flatMap(({ mentions }) => mentions.map((it) => it.threadId)));
  return rollouts.flatMap(({ header: { role, id, parentId } }) => {
    const parent = allThreads.get(parentId ?? '')?.rollouts[0];
    if (role !== 'spawned' || !parent || named.has(id)) return [];
    return stale(parent, `its child ${id} is not named`);
  });
}

function absentReviews({ rollouts }: Family): Gap[] {
  const reviews = rollouts.flatMap((root) =>
    root.reviews.map(({ line }) => ({ file: root.file, line })),
  );
  const children = rollouts.filter(({ header }) => header.role === 'review');
  return reviews.slice(children.length).map((place) => missing(place, 'the thread of a review'));
}

function absentReviewerResponses({ rollouts }: Family): Gap[] {
  const copies = rollouts.flatMap((rollout) => rollout.reviewerCalls);
  if (copies.length === 0) return [];
  const recorded = new Set(rollouts.flatMap(({ calls }) => calls.map((call) => call.responseId)));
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
  return rollouts.flatMap(({ file, remoteCompactionLine: line }) =>
    line === undefined ? [] : codexGaps.at('codex_remote_compaction', { file, line }),
  );
}

function turnsOf(rollouts: readonly Rollout[]): number {
  return rollouts.reduce((sum, rollout) => sum + rollout.turns, 0);
}
