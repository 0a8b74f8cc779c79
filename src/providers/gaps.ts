import type { RunEvidence } from '../accounting/evidence.js';
import { defineGaps, type Gap, type Place, type Scope } from '../accounting/gaps.js';
import { instant } from '../accounting/intervals.js';
import { losses } from '../accounting/losses.js';
import { countGaps } from '../accounting/count-gaps.js';
import { OUTPUT_SIDE } from '../accounting/measures.js';
import { entriesOf, type Caller, type Reply } from './reply.js';

/** The gaps of one response, in whichever format it was saved. */
const replyGaps = defineGaps({
  response_without_usage: losses.reword('reply_without_usage', {
    detail: 'A response states no usage in a shape that fabric-usage knows.',
    remedy: 'Have the provider return usage (Chat streams need stream_options.include_usage).',
  }),
  response_cut_short: losses.reword('attempt_lost', {
    detail: 'A response broke off before its final counts.',
    remedy: "Run it again; only the provider's bill has the final counts.",
  }),
  response_total_mismatch: countGaps.reword('inconsistent_usage', {
    detail: "A response's counts do not add up to the total that it states.",
    remedy: 'Check whether a gateway rewrites usage, and call the provider directly.',
    reason: 'missing_usage',
    hides: 'request',
    doubts: 'nothing',
  }),
});

const CODES = {
  absent: 'response_without_usage',
  contradictory: 'response_total_mismatch',
  open: 'response_cut_short',
  output_open: 'response_cut_short',
} as const;

/** Adds a reply's entries to a run, with a gap unless its usage is final. */
export function addReply(run: RunEvidence, reply: Reply, place: Place, caller?: Caller): void {
  run.entries.push(...entriesOf(reply, place, caller));
  run.gaps.push(...gapsOf(reply, place, caller));
}

/** No gap if the usage is final. `scope` says whose reply it was, where the format shows that. */
export function gapsOf(reply: Reply, place: Place, scope?: Scope): Gap[] {
  const { status, id, model, time, characters, parts } = reply;
  if (status === 'final') return [];
  const interval = instant(time);
  const gap = replyGaps.at(CODES[status], place, { model, interval, detail: id, ...scope });
  if (status !== 'output_open') return [gap];
  const countedOutput = parts[0]?.counts.output_tokens || 0;
  return [{ ...gap, measures: OUTPUT_SIDE, hides: 'output', clues: { characters, countedOutput } }];
}
