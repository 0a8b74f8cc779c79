import { placeOfRun, type RunEvidence } from '../accounting/evidence.js';
import {
  blindSpot,
  defineGaps,
  nullsTotal,
  type Gap,
  type GapName,
  type Place,
} from '../accounting/gaps.js';
import { losses } from '../accounting/losses.js';

export const unifyGaps = defineGaps({
  lookalike: losses.reword('calls_may_overlap', {
    detail: 'Two sources seem to record the same work, and no ids can tell.',
  }),
  recording_lookalike: losses.reword('calls_may_overlap', {
    detail: 'An attempt log could hold the same calls as another run, and no ids can tell.',
    remedy: 'Audit the two apart, or link them when recording: `fabric-usage meter --trace PATH`.',
  }),
  folder_shared: losses.reword('calls_may_overlap', {
    detail: "A trial holds another trial's logs, as a regrade does. They count there.",
    remedy: 'Audit one of the two trials, and leave the other out with --exclude.',
  }),
  not_covered: losses.reword('file_out_of_date', {
    detail: 'Another record of this run shows usage that the one which was counted lacks.',
    remedy: "Add the run's latest files, or leave the other record out with --exclude.",
  }),
  saved_not_covered: losses.reword('file_out_of_date', {
    detail: 'A saved run and another record of it each may hold calls that the other lacks.',
    remedy: "Add all of the run's traces, or leave one of the two out with --exclude.",
  }),
  telemetry_has_more: losses.reword('file_out_of_date', {
    detail: "The harness's telemetry shows usage that its own trace does not.",
    remedy: "Add the run's latest files, with those of its subagents.",
    hides: 'occasional_calls',
  }),
  missed_by_recorder: losses.reword('calls_unrecorded', {
    detail: "The harness's own trace holds usage that the attempt log did not see.",
    remedy: 'Send every model through the recorder, and add the log of each earlier invocation.',
  }),
  side_call_owner_unknown: blindSpot({
    hides: 'small_call',
    doubts: 'everything',
    summary: 'Several runs shared one recorder, and nothing shows which made a side call.',
    remedy: 'The sum of those runs is right: pass --assume side_call_owner_unknown.',
  }),
});

/**
 * The losses that still hold when another source decides. They say that work happened whose usage
 * never arrived. Every other gap says only what one source lacks, and goes with that source.
 */
const LOSSES_OF_THE_WORK = ['run_unfinished', 'call_unfinished', 'attempt_lost'];

export function isLossOfTheWork(gap: Gap): boolean {
  return LOSSES_OF_THE_WORK.includes(gap.code) && nullsTotal(gap);
}

export function withGaps(run: RunEvidence, gaps: readonly Gap[]): RunEvidence {
  return gaps.length === 0 ? run : { ...run, gaps: run.gaps.concat(gaps) };
}

/** A gap that names the other run which is its cause. */
export function gapBecauseOf(
  name: GapName<typeof unifyGaps>,
  other: RunEvidence,
  place: Place = placeOfRun(other),
): Gap {
  return unifyGaps.at(name, place, { detail: `${other.harness} run ${other.id}` });
}
