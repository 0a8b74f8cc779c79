/** The signs that two runs are the same work, where no id says so. Their sum is then unknown. */
import type { Entry, RunEvidence } from '../accounting/evidence.js';
import { defineGaps, type Place } from '../accounting/gaps.js';
import { losses } from '../accounting/losses.js';
import { normalize } from '../accounting/normalize.js';
import { tokensSeen } from './runs.js';

export const overlapGaps = defineGaps({
  calls_may_overlap: losses.reword('calls_may_overlap', {
    detail: 'Two formats seem to record the same work, and their calls cannot all be matched.',
    remedy: 'Audit one of the two, and leave the other out with --exclude.',
  }),
});

/** One format stamps a call when it begins, and another when it ends. */
const LONGEST_CALL_MS = 10 * 60_000;
/** Hermes's Relay plugin names a root scope after its session. */
const HERMES_ROOT = 'hermes-session-';

export function withDoubt(
  run: RunEvidence,
  place: Place | undefined,
  other?: RunEvidence,
): RunEvidence {
  if (!place) return run;
  const detail = other && `${other.harness} run ${other.id}`;
  return { ...run, gaps: [...run.gaps, overlapGaps.at('calls_may_overlap', place, { detail })] };
}

export function sizeOf({ counts, convention }: Entry): string {
  const { input_tokens, output_tokens } = normalize(counts, convention).counts;
  return `${input_tokens} ${output_tokens}`;
}

export function hasUnnamedUsage({ entries, reduced = [] }: RunEvidence): boolean {
  return reduced.length > 0 || entries.some(({ responseId }) => !responseId);
}

/** Finds among `others` a run with the same session, the same sums, or a call of the same size. */
export function twinFinder(
  others: readonly RunEvidence[],
): (run: RunEvidence) => RunEvidence | undefined {
  const sumsOf = (run: RunEvidence): string => tokensSeen([run]).join();
  const bySums = new Map(others.map((run) => [sumsOf(run), run]));
  bySums.delete('0,0');
  const byRoot = new Map<unknown, RunEvidence>(others.map((run) => [HERMES_ROOT + run.id, run]));
  const holderOf = sameCallFinder(others);
  return (run) => {
    const twin = bySums.get(sumsOf(run));
    if (twin && (hasUnnamedUsage(twin) || hasUnnamedUsage(run))) return twin;
    return byRoot.get(run.labels.agent) ?? run.entries.map(holderOf).find(Boolean);
  };
}

/** Two calls of one size can be one call, unless both have ids or their times are far apart. */
function sameCallFinder(others: readonly RunEvidence[]): (entry: Entry) => RunEvidence | undefined {
  const holders = new Map<string, RunEvidence>();
  for (const run of others) {
    for (const call of run.entries.filter(isSizedCall)) {
      const key = `${sizeOf(call)} ${Boolean(call.responseId)}`;
      holders.set(`${key} any`, run).set(`${key} ${periodOf(call) ?? 'untimed'}`, run);
    }
  }
  return (call) => {
    if (!isSizedCall(call)) return undefined;
    const [size, period] = [sizeOf(call), periodOf(call)];
    const near = period === undefined ? ['any'] : [period - 1, period, period + 1, 'untimed'];
    return (call.responseId ? [false] : [false, true])
      .flatMap((hasId) => near.map((when) => holders.get(`${size} ${hasId} ${when}`)))
      .find(Boolean);
  };
}

function isSizedCall({ kind, counts }: Entry): boolean {
  return kind === 'call' && Boolean(counts.output_tokens);
}

function periodOf({ time }: Entry): number | undefined {
  return time === undefined ? undefined : Math.floor(time / LONGEST_CALL_MS);
}

/** A run that has only sums, as Hermes's have, could hold any call that was made while it ran. */
export function sumFlagger(others: readonly RunEvidence[]): (run: RunEvidence) => RunEvidence {
  const callerDuring = callerFinder(others);
  return (run) => {
    if (run.entries.some(({ kind }) => kind === 'call')) return run;
    const end = run.entries.reduce((last, { time }) => Math.max(last, time ?? 0), 0);
    const other = callerDuring(run.startedAt, end);
    return other ? withDoubt(run, run.entries[0], other) : run;
  };
}

/** Finds one of these runs that made a call between two times. */
export function callerFinder(
  runs: readonly RunEvidence[],
): (start: number | undefined, end: number | undefined) => RunEvidence | undefined {
  const calls = runs
    .flatMap((run) =>
      run.entries.flatMap(({ time = run.startedAt }) => (time === undefined ? [] : { time, run })),
    )
    .sort((a, b) => a.time - b.time);
  return (start = Infinity, end = -Infinity) => {
    let [low, high] = [0, calls.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((calls[middle]?.time ?? start) < start) low = middle + 1;
      else high = middle;
    }
    const first = calls[low];
    return first && first.time <= end ? first.run : undefined;
  };
}
