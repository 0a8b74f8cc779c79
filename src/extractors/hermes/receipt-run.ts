/** The run of a session that has no row: only usage files, streams or transcripts show it. */
import { isBlank } from '../../accounting/counts.js';
import type { RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { earliest, unique } from '../../collections.js';
import { statedLabels } from '../runs.js';
import { estimatesOf, evidenceOf, HARNESS } from './evidence.js';
import type { Receipt, Sighting } from './facts.js';
import { hermesGaps, type HermesCode } from './gaps.js';

export function receiptRun(
  id: string,
  receipts: readonly Receipt[],
  sightings: readonly Sighting[],
): RunEvidence {
  const [first, second] = receipts;
  const sums = receipts.flatMap(({ sum, side }) => (sum ? [sum, ...side] : side));
  const { entries, gaps } = first ? evidenceOf(sums, first) : { entries: [], gaps: [] };
  return {
    id,
    harness: HARNESS,
    outcome: first && !second ? first.outcome : 'unknown',
    startedAt: earliest(receipts.map((receipt) => receipt.startedAt)),
    files: unique([...receipts, ...sightings].map(({ file }) => file)),
    labels: statedLabels({ session_model: first?.statedModel }),
    entries,
    gaps: [
      ...gaps,
      ...receipts.flatMap(receiptGaps),
      ...(second ? [hermesGaps.at('reports_may_overlap', second)] : []),
      ...sightings.map((sighting) => hermesGaps.at(sighting.code, sighting)),
    ],
    harnessEstimates: estimatesOf(sums),
  };
}

function receiptGaps(receipt: Receipt): Gap[] {
  return [scopeOf(receipt), ...receipt.losses].map((code) => hermesGaps.at(code, receipt));
}

function scopeOf({ sum }: Receipt): HermesCode {
  if (!sum) return 'session_open';
  return isBlank(sum.counts) ? 'no_usage' : 'hermes_main_loop_only';
}
