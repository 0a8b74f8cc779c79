import { sumBy } from '../collections.js';
import { countGaps } from './count-gaps.js';
import { invalidFields, mapCounts, plus, type Count, type Counts } from './counts.js';
import { INCLUSIVE, type Convention, type Entry } from './evidence.js';
import type { Cause } from './gaps.js';
import { COSTS, ONLY, setOf } from './measures.js';

/** Counts in the contract's terms, where input includes the cache and output includes reasoning. */
export interface Normalized {
  counts: Counts;
  /** Why a count that the source stated is null here. */
  faults: Cause[];
}

const SIDES = {
  input_tokens: { partAbsent: 'cache_components_unreported', unsaid: 'cache_inclusion_unknown' },
  output_tokens: {
    partAbsent: 'reasoning_tokens_unreported',
    unsaid: 'reasoning_inclusion_unknown',
  },
} as const;

export function normalize(stated: Counts, convention: Convention = INCLUSIVE): Normalized {
  const faults: Cause[] = [];
  return toInclusive(withoutInvalid(stated, faults), convention, faults);
}

/** The sum of some entries in the contract's terms. What is not stated counts as nothing. */
export function statedTotalOf(entries: readonly Entry[]): Counts {
  const all = entries.map(({ counts, convention }) => normalize(counts, convention).counts);
  return mapCounts((field) => sumBy(all, (counts) => counts[field] ?? 0));
}

/** Converts counts that are already validated. A count past exact arithmetic is kept. */
export function toInclusive(
  valid: Counts,
  convention: Convention,
  faults: Cause[] = [],
): Normalized {
  const { cached_input_tokens: reads, cache_write_input_tokens: writes } = valid;
  const reasoning = valid.reasoning_tokens;
  const counts = {
    input_tokens: inclusive(
      'input_tokens',
      valid.input_tokens,
      convention.inputIncludesCache ? (reads ?? 0) + (writes ?? 0) : plus(reads, writes),
      convention.inputIncludesCache,
      faults,
    ),
    cached_input_tokens: reads,
    cache_write_input_tokens: writes,
    output_tokens: inclusive(
      'output_tokens',
      valid.output_tokens,
      reasoning,
      convention.outputIncludesReasoning,
      faults,
    ),
    reasoning_tokens: reasoning,
  };
  return { counts, faults };
}

function withoutInvalid(counts: Counts, faults: Cause[]): Counts {
  const invalid = invalidFields(counts);
  if (invalid.length === 0) return counts;
  faults.push(countGaps.cause('count_invalid', setOf(invalid) | ONLY.estimated_cost));
  return mapCounts((field) => (invalid.includes(field) ? null : counts[field]));
}

function inclusive(
  side: keyof typeof SIDES,
  whole: Count,
  parts: Count,
  includesParts: boolean | null,
  faults: Cause[],
): Count {
  if (whole === null) return null;
  if (parts === 0) return whole;
  if (includesParts === true && (parts ?? 0) <= whole) return whole;
  if (includesParts === false && parts !== null) return whole + parts;
  const { partAbsent, unsaid } = SIDES[side];
  const code = includesParts === null ? unsaid : includesParts ? 'inconsistent_usage' : partAbsent;
  faults.push(countGaps.cause(code, ONLY[side] | COSTS));
  return null;
}
