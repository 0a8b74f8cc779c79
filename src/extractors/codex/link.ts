import { countsAgree } from '../../accounting/counts.js';
import type { Entry, RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { concatAll, earliest, unique } from '../../collections.js';
import { asNumber } from '../../json.js';
import type { ScannedFile } from '../extractor.js';
import type { CodexFacts, Stream } from './facts.js';
import { groupFamilies } from './families.js';
import { checkFamily, type Family } from './family-checks.js';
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
  const { rootId, members, rollouts, sources, allThreads } = family;
  const streamOnly = members.filter((thread) => thread.rollouts.length === 0);
  const root = allThreads.get(rootId);
  const project = (root?.rollouts[0] ?? rollouts[0])?.header.project;
  return {
    id: rootId,
    harness: 'codex',
    aliases: members.filter((it) => it !== root).map(({ id }) => `session:${id}`),
    outcome: (root?.rollouts.at(-1) ?? root?.streams.at(-1))?.outcome ?? 'unknown',
    startedAt: earliest(rollouts.map(({ header }) => header.startedAt)),
    files: unique(sources.map(({ file }) => file)),
    copies: concatAll(members, (thread) => thread.stale.map(({ file }) => file)),
    labels: project === undefined ? {} : { project },
    entries: distinctCalls(family).concat(concatAll(streamOnly, streamEntries)),
    gaps: concatAll(sources, ({ gaps }) => gaps).concat(
      concatAll(streamOnly, gapsOfStreamsAlone),
      concatAll(rollouts, (rollout) => doubtfulFirstCount(rollout, allThreads)),
      checkFamily(family),
    ),
  };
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
