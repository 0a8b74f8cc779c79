/** Fabric's evidence in the contract's terms, where each field is a number or says why it is not. */
import { COUNT_FIELDS, mapCounts, type Count } from '../../accounting/counts.js';
import { INCLUSIVE } from '../../accounting/evidence.js';
import type { GapReason } from '../../accounting/gaps.js';
import { has } from '../../accounting/measures.js';
import { toInclusive } from '../../accounting/normalize.js';
import { toNano } from '../../accounting/usage.js';
import type { EvidenceGaps, RequestEvidence, StatedCounts } from './schemas.js';

export const FIELDS = [...COUNT_FIELDS, 'peak_request_input_tokens', 'cost_usd'] as const;
export type Field = (typeof FIELDS)[number];

/** A count was stated, but cannot be put in the contract's terms. */
export const UNCONVERTIBLE = [
  'cache_components_unreported',
  'reasoning_tokens_unreported',
  'cache_inclusion_unknown',
  'reasoning_inclusion_unknown',
] as const;

export type Unknown =
  | GapReason
  | (typeof UNCONVERTIBLE)[number]
  | 'not_reported'
  | 'inconsistent_usage'
  | 'token_count_out_of_range';

/** The cost is in nano-USD. */
export type Value = number | Unknown;
export type Values = Record<Field, Value>;

const SIDES = [
  {
    whole: 'input_tokens',
    parts: ['cached_input_tokens', 'cache_write_input_tokens'],
    flag: 'input_tokens_include_cache',
  },
  { whole: 'output_tokens', parts: ['reasoning_tokens'], flag: 'output_tokens_include_reasoning' },
] as const;

/** What rounding one cost to nano-USD, and adding it to a total in doubles, can change. */
const SLACK_PER_COST = 6;

export function isKnown(value: Value): value is number {
  return typeof value === 'number';
}

export function countOf(value: Value): Count {
  return isKnown(value) ? value : null;
}

/** Nothing is wrong with such a field, so the level below may fill it in. */
export function isSoftlyUnknown(value: Value): boolean {
  return value === 'not_reported' || UNCONVERTIBLE.some((code) => code === value);
}

/** Counts are aligned if all their fields cover the same calls. Only then do parts fit wholes. */
export function convert(stated: StatedCounts, aligned: boolean): Values {
  const counts = mapCounts((field) => stated[field] ?? null);
  const { counts: converted, faults } = toInclusive(counts, {
    inputIncludesCache: stated.input_tokens_include_cache ?? null,
    outputIncludesReasoning: stated.output_tokens_include_reasoning ?? null,
  });
  const values = {
    peak_request_input_tokens: stated.peak_request_input_tokens ?? 'not_reported',
    cost_usd: stated.cost_usd == null ? 'not_reported' : toNano(stated.cost_usd),
  } as Values;
  for (const field of COUNT_FIELDS) {
    const fault = faults.find(({ measures }) => has(measures, field));
    values[field] = converted[field] ?? (fault?.code as Unknown | undefined) ?? 'not_reported';
  }
  if (aligned) return checkParts(values);
  for (const { whole, flag } of SIDES) {
    if (stated[flag] != null)
      values[whole] = (stated[flag] ? counts[whole] : null) ?? 'not_reported';
  }
  return values;
}

export function isAligned({ gap, tokens_aligned }: RequestEvidence): boolean {
  return gap == null || tokens_aligned === true;
}

export function convertRequest(request: RequestEvidence): Values {
  const values = convert(request.usage, isAligned(request));
  values.peak_request_input_tokens = request.usage.peak_request_input_tokens ?? values.input_tokens;
  return values;
}

export function convertComplete(stated: StatedCounts, gaps: EvidenceGaps): Values {
  const values = convert(stated, true);
  for (const gap of gaps) {
    for (const field of fieldsUnder(gap, stated)) values[field] = gap.reason;
  }
  return values;
}

/** A gap on a part also covers a whole that is stated without that part. */
export function fieldsUnder({ dimensions }: EvidenceGaps[number], stated: StatedCounts): Field[] {
  const wholes = SIDES.filter(
    ({ parts, flag }) => stated[flag] === false && parts.some((part) => dimensions.includes(part)),
  );
  return [...dimensions.filter((it) => it !== 'total_tokens'), ...wholes.map((it) => it.whole)];
}

/** A part that is larger than its whole spoils the whole, and survives. */
export function checkParts(values: Values): Values {
  const counts = mapCounts((field) => countOf(values[field]));
  const converted = toInclusive(counts, INCLUSIVE).counts;
  const checked = { ...values };
  for (const { whole } of SIDES) {
    if (converted[whole] !== counts[whole]) checked[whole] = 'inconsistent_usage';
  }
  if (exceeds(values.peak_request_input_tokens, values.input_tokens)) {
    checked.input_tokens = 'inconsistent_usage';
  }
  return checked;
}

/** The sum of the parts that have the field; for the peak, their maximum. */
export function combine(parts: readonly Values[], field: Field): Value {
  const known = parts.map((part) => part[field]).filter(isKnown);
  if (known.length === 0) return 'not_reported';
  return known.reduce((a, b) => (field === 'peak_request_input_tokens' ? Math.max(a, b) : a + b));
}

export function allKnow(parts: readonly Values[], field: Field): boolean {
  return parts.length > 0 && parts.every((part) => isKnown(part[field]));
}

export function slackFor(field: Field, parts: readonly Values[]): number {
  if (field !== 'cost_usd') return 0;
  return Math.max(1, SLACK_PER_COST * parts.filter((part) => isKnown(part.cost_usd)).length);
}

/** False unless both are known. Two numbers that are both past exact arithmetic prove nothing. */
export function exceeds(
  a: Value | null | undefined,
  b: Value | null | undefined,
  slack = 0,
): boolean {
  return typeof a === 'number' && typeof b === 'number' && Number.isSafeInteger(b) && a > b + slack;
}

export function differs(
  a: Value | null | undefined,
  b: Value | null | undefined,
  slack = 0,
): boolean {
  return exceeds(a, b, slack) || exceeds(b, a, slack);
}
