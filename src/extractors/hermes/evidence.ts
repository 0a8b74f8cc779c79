import { isBlank, sumCounts, type Counts } from '../../accounting/counts.js';
import { CACHE_APART, INCLUSIVE } from '../../accounting/evidence.js';
import type { Entry, RunEvidence } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { setOf } from '../../accounting/measures.js';
import { sumByCurrency } from '../../accounting/usage.js';
import type { Sum } from './facts.js';
import { hermesGaps } from './gaps.js';
import { routeGaps } from './routes.js';

export const HARNESS = 'hermes';

const DETAIL_FIELDS = [
  'cached_input_tokens',
  'cache_write_input_tokens',
  'reasoning_tokens',
] as const;
/** Values of Hermes's provider setting that name no provider. */
const PLACEHOLDER_PROVIDERS = new Set<unknown>(['auto', 'custom']);

/** Turns a run's disjoint sums into entries, with the gaps that every Hermes sum has. */
export function evidenceOf(
  sums: readonly Sum[],
  place: Place,
): Pick<RunEvidence, 'entries' | 'gaps'> {
  const stated = sums.filter((sum) => !isBlank(sum.counts));
  const gaps = [hermesGaps.at('hermes_discarded_replies', place), ...sums.flatMap(routeGaps)];
  return { entries: stated.map(entryOf), gaps: gaps.concat(zerosUnreported(stated, place)) };
}

export function countsOf(sums: readonly Sum[]): Counts {
  return sumCounts(sums.map((sum) => sum.counts));
}

export function estimatesOf(sums: readonly Sum[]): Record<string, number> {
  return sumByCurrency(
    sums.flatMap(({ estimatedUsd: USD }) => (USD === undefined ? [] : [{ USD }])),
  );
}

function entryOf(sum: Sum): Entry {
  const { file, line, time, counts, calls, model, provider, tier, isWholePrompt } = sum;
  return {
    kind: 'remainder',
    file,
    line,
    time,
    counts,
    convention: isWholePrompt ? INCLUSIVE : CACHE_APART,
    model,
    provider: PLACEHOLDER_PROVIDERS.has(provider) ? undefined : provider,
    requests: calls,
    tier,
  };
}

/** Counters start at 0 and stay there if the provider is silent, so only a count above 0 is news. */
function zerosUnreported(stated: readonly Sum[], place: Place): Gap[] {
  const measures = setOf(
    DETAIL_FIELDS.filter((field) => stated.every((sum) => !sum.counts[field])),
  );
  return measures !== 0 ? [hermesGaps.at('hermes_zero_unreported', place, { measures })] : [];
}
