/** Results with no usage accounting, where nothing vouches that the counts cover the run. */
import { countGaps } from '../../accounting/count-gaps.js';
import { COUNT_FIELDS, mapCounts, readCount } from '../../accounting/counts.js';
import type { Entry, RunEvidence } from '../../accounting/evidence.js';
import type { Interval, Place } from '../../accounting/gaps.js';
import { COSTS, ONLY } from '../../accounting/measures.js';
import { normalize } from '../../accounting/normalize.js';
import { toNano } from '../../accounting/usage.js';
import { asFlag, asNumber, type JsonObject } from '../../json.js';
import { fabricGaps } from './gaps.js';
import type { StatedUsage } from './scan.js';

export type RunUsage = Pick<RunEvidence, 'entries' | 'gaps' | 'reduced' | 'harnessEstimates'>;

/** `before` is the runtime's previous result: Claude's cost and counter run on across results. */
export function legacyUsage(
  stated: StatedUsage,
  place: Place,
  interval?: Interval,
  before?: StatedUsage,
): RunUsage {
  const start = before && continues(stated, before) ? before : undefined;
  const cost = costOf(stated) - (start ? costOf(start) : 0);
  const estimate = cost >= 0 && { harnessEstimates: { USD: cost / 1e9 } };
  const { counts } = stated;
  if (counts.total_tokens == null && COUNT_FIELDS.every((field) => counts[field] == null)) {
    const code = stated.countsInOutput ? 'usage_only_in_output' : 'no_usage';
    return { entries: [], gaps: [fabricGaps.at(code, place)], ...estimate };
  }

  const entry = entryOf(counts, place, interval);
  const gaps = [fabricGaps.at('fabric_legacy_usage', place)];
  const counterGrowth = (stated.sessionOutput ?? 0) - (start?.sessionOutput ?? 0);
  if (counterGrowth > (entry.counts.output_tokens ?? Infinity)) {
    gaps.push(fabricGaps.at('legacy_shortfall', place));
  }
  const { input_tokens: input } = normalize(entry.counts, entry.convention).counts;
  if ((readCount(counts.peak_request_input_tokens) ?? 0) > (input ?? Infinity)) {
    entry.counts = { ...entry.counts, input_tokens: null };
    gaps.push(countGaps.at('inconsistent_usage', place, { measures: ONLY.input_tokens | COSTS }));
  }
  return { entries: [entry], gaps, ...estimate };
}

function entryOf(stated: JsonObject, place: Place, interval?: Interval): Entry {
  const counts = mapCounts((field) => readCount(stated[field]));
  const convention = {
    inputIncludesCache: asFlag(stated.input_tokens_include_cache),
    // The flat `usage` has no flag for reasoning, and Fabric itself takes its output as whole.
    outputIncludesReasoning:
      asFlag(stated.output_tokens_include_reasoning) ?? (counts.reasoning_tokens === null || null),
  };
  return { kind: 'remainder', counts, convention, interval, ...place };
}

/** The counter runs on from the previous result if it has grown by at least this result's output. */
function continues({ sessionOutput, counts }: StatedUsage, before: StatedUsage): boolean {
  if (sessionOutput === null || before.sessionOutput === null) return false;
  return sessionOutput >= before.sessionOutput + (readCount(counts.output_tokens) ?? 0);
}

/** In nano-USD; NaN if there is none. */
function costOf({ counts }: StatedUsage): number {
  return toNano(asNumber(counts.cost_usd) ?? NaN);
}
