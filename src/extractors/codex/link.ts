import { sameCounts } from '../../accounting/counts.js';
import type { Entry, RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { earliest, unique } from '../../collections.js';
import type { ScannedFile } from '../extractor.js';
import type { CodexFacts, Rollout, Stream } from './facts.js';
import { groupFamilies } from './families.js';
import { checkFamily, type Family } from './family-checks.js';
import { codexGaps } from './gaps.js';
import { repeatedCalls } from './inherited.js';
import { gatherThreads, type Thread } from './threads.js';

export function linkCodex(files: readonly ScannedFile<CodexFacts>[]): RunEvidence[] {
  const allThreads = gatherThreads(files);
  return [...groupFamilies(allThreads)].map(([rootId, members]) => {
    const rollouts = members.flatMap((thread) => thread.rollouts);
    return runOf({ rootId, members, rollouts, allThreads });
  });
}

function runOf(family: Family): RunEvidence {
  const { rootId, members, rollouts } = family;
  const streams = members.flatMap((thread) => thread.streams);
  const streamOnly = members.filter((thread) => thread.rollouts.length === 0);
  const root = family.allThreads.get(rootId);
  const project = (root?.rollouts[0] ?? rollouts[0])?.header.project;
  const repeats = repeatedCalls(rollouts, family.allThreads);
  const calls = distinctCalls(rollouts).filter((call) => !repeats.has(call));
  return {
    id: rootId,
    harness: 'codex',
    outcome: (root?.rollouts.at(-1) ?? root?.streams.at(-1))?.outcome ?? 'unknown',
    startedAt: earliest(rollouts.map(({ header }) => header.startedAt)),
    files: unique([...rollouts, ...streams].map(({ file }) => file)),
    copies: members.flatMap((thread) => thread.stale.map(({ file }) => file)),
    labels: project === undefined ? {} : { project },
    entries: calls.concat(streamOnly.flatMap(streamEntries)),
    gaps: [
      ...[...rollouts, ...streams].flatMap(({ gaps }) => gaps),
      ...streamOnly.flatMap(gapsOfStreamsAlone),
      ...[...repeats].map((call) => codexGaps.at('codex_attempt_without_usage', call)),
      ...checkFamily(family),
    ],
  };
}

/** Some local servers give every response one id, so a repeat must also have the same counts. */
function distinctCalls(rollouts: readonly Rollout[]): Entry[] {
  const seen = new Map<string, Entry>();
  const isFirst = (call: Entry): boolean => {
    if (call.responseId === undefined) return true;
    const earlier = seen.get(call.responseId);
    seen.set(call.responseId, call);
    return !earlier || !sameCounts(earlier.counts, call.counts);
  };
  const lists = [...rollouts.map(({ calls }) => calls), ...rollouts.map((it) => it.reviewerCalls)];
  const distinct: Entry[] = [];
  for (const calls of lists) for (const call of calls) if (isFirst(call)) distinct.push(call);
  return distinct;
}

/** Each invocation states the thread's running total, so the largest holds the others. */
function streamEntries({ streams }: Thread): Entry[] {
  const input = ({ total }: Stream): number => total?.counts.input_tokens ?? -1;
  const largest = streams.reduce((a, b) => (input(b) > input(a) ? b : a));
  const { total, calls, file } = largest;
  return total
    ? [{ kind: 'remainder', counts: total.counts, file, line: total.line }]
    : (calls ?? []);
}

function gapsOfStreamsAlone({ streams }: Thread): Gap[] {
  return streams.flatMap((stream) => [
    ...stream.gapsIfAlone,
    codexGaps.at('codex_stream_only', stream),
  ]);
}
