import { countsAgree } from '../../accounting/counts.js';
import type { Entry, RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { concatAll, earliest, unique } from '../../collections.js';
import { asNumber } from '../../json.js';
import type { ScannedFile } from '../extractor.js';
import { statedLabels } from '../runs.js';
import type { CodexFacts, Stream } from './facts.js';
import { groupFamilies } from './families.js';
import { checkFamily, turnsOf, type Family } from './family-checks.js';
import { codexGaps } from './gaps.js';
import { doubtfulFirstCount, ownCalls } from './inherited.js';
import { gatherThreads, type Thread } from './threads.js';

export function linkCodex(files: readonly ScannedFile<CodexFacts>[]): RunEvidence[] {
  const allThreads = gatherThreads(files);
  return Array.from(groupFamilies(allThreads), ([rootId, members]) => {
    const rollouts = concatAll(members, (thread) => thread.rollouts);
    const sources = [...rollouts, ...concatAll(members, (thread) => thread.streams)];
    return runOf({ rootId, members, rollouts, sources, allThreads });
  });
}

function runOf(family: Family): RunEvidence {
  const { rootId, members, rollouts, allThreads } = family;
  const streamOnly = members.filter((thread) => thread.rollouts.length === 0);
  const root = allThreads.get(rootId);
  const { outcome, failure } = endOf(root);
  const entries = distinctCalls(family).concat(concatAll(streamOnly, streamEntries));
  const project = (root?.rollouts[0] ?? rollouts[0])?.header.project;
  return {
    id: rootId,
    harness: 'codex',
    aliases: members.filter((it) => it !== root).map(({ id }) => `session:${id}`),
    outcome,
    startedAt: earliest(rollouts.map(({ header }) => header.startedAt)),
    files: unique(members.flatMap((thread) => thread.files)),
    copies: members.flatMap((thread) => thread.copies),
    labels: statedLabels({ project, note: failure && `the last turn failed: ${failure}` }),
    entries,
    gaps: members.flatMap(ownGaps).concat(
      concatAll(streamOnly, gapsOfStreamsAlone),
      concatAll(rollouts, (rollout) => doubtfulFirstCount(rollout, allThreads)),
      checkFamily(family),
    ),
  };
}

/** Before 0.100 a rollout does not mark the end of a turn, so only the stream shows a failure. */
function endOf(root: Thread | undefined): Pick<Stream, 'outcome' | 'failure'> {
  const rollout = root?.rollouts.at(-1);
  if (!root || (rollout && rollout.outcome !== 'unknown')) return rollout ?? { outcome: 'unknown' };
  return (rollout ? failedStreamOf(root) : root.streams.at(-1)) ?? { outcome: 'unknown' };
}

/** A failed invocation, if the failed ones account for all the turns that the rollouts leave open. */
function failedStreamOf({ rollouts, streams }: Thread): Stream | undefined {
  const failed = streams.filter(({ outcome }) => outcome === 'failed');
  if (failed.length === 0 || streams.length < turnsOf(rollouts)) return undefined;
  const open = rollouts.flatMap(({ gaps }) =>
    gaps.filter((it) => codexGaps.is('turn_unfinished', it)),
  );
  return failed.length >= open.length ? failed[0] : undefined;
}

function ownGaps(thread: Thread): Gap[] {
  const { rollouts, streams } = thread;
  const detail = failedStreamOf(thread)?.failure;
  const inRollouts = rollouts.flatMap(({ gaps, calls }) =>
    gaps.map((gap) =>
      detail && codexGaps.is('turn_unfinished', gap)
        ? codexGaps.at(calls.length > 0 ? 'turn_failed' : 'failed_at_once', gap, { detail })
        : gap,
    ),
  );
  return inRollouts.concat(streams.flatMap(({ gaps }) => gaps));
}

/** Some local servers give every response one id, so a repeat must also have the same counts. */
function distinctCalls({ rollouts, allThreads }: Family): Entry[] {
  if (rollouts.length === 0) return [];
  const seen = new Map<string, Entry>();
  const isFirst = (call: Entry): boolean => {
    if (call.responseId === undefined) return true;
    const earlier = seen.get(call.responseId);
    seen.set(call.responseId, call);
    return !earlier || !countsAgree(earlier.counts, call.counts);
  };
  return concatAll(rollouts, (rollout) => ownCalls(rollout, allThreads))
    .concat(concatAll(rollouts, (rollout) => rollout.reviewerCalls))
    .filter(isFirst);
}

/** Each invocation states the thread's running total, so the largest holds the others. */
function streamEntries({ streams }: Thread): Entry[] {
  const largest = streams.reduce((a, b) => (reachOf(b) > reachOf(a) ? b : a));
  const { total, calls, file } = largest;
  return total
    ? [{ kind: 'remainder', counts: total.counts, file, line: total.line }]
    : (calls ?? []);
}

/** A total that cannot be read may be the largest. */
function reachOf({ total }: Stream): number {
  return total ? (asNumber(total.counts.input_tokens) ?? Infinity) : -1;
}

function gapsOfStreamsAlone({ streams }: Thread): Gap[] {
  return concatAll(streams, (it) => [...it.gapsIfAlone, codexGaps.at('codex_stream_only', it)]);
}
