import { isCount } from '../json.js';

/**
 * A token count. Null means that the source did not state it. NaN means that the source stated
 * something that is not a count; it survives all arithmetic, and the reducer turns it into a gap.
 */
export type Count = number | null;

export const COUNT_FIELDS = [
  'input_tokens',
  'cached_input_tokens',
  'cache_write_input_tokens',
  'output_tokens',
  'reasoning_tokens',
] as const;

export type CountField = (typeof COUNT_FIELDS)[number];
export type Counts = Readonly<Record<CountField, Count>>;

export const NO_COUNTS: Counts = mapCounts(() => null);
export const ZERO_COUNTS: Counts = mapCounts(() => 0);

/** Reads a count from a trace: null if it is absent, and NaN if it is not a whole number from 0 up. */
export function readCount(value: unknown): Count {
  if (value === undefined || value === null) return null;
  return isCount(value) ? value : NaN;
}

/** The fields that state something which is not a count. */
export function invalidFields(counts: Counts): CountField[] {
  const isValid = (count: Count): boolean => count === null || isCount(count);
  const areValid =
    isValid(counts.input_tokens) &&
    isValid(counts.cached_input_tokens) &&
    isValid(counts.cache_write_input_tokens) &&
    isValid(counts.output_tokens) &&
    isValid(counts.reasoning_tokens);
  return areValid ? [] : COUNT_FIELDS.filter((field) => !isValid(counts[field]));
}

export function mapCounts<Value = Count>(
  countOf: (field: CountField) => Value,
): Record<CountField, Value> {
  return {
    input_tokens: countOf('input_tokens'),
    cached_input_tokens: countOf('cached_input_tokens'),
    cache_write_input_tokens: countOf('cache_write_input_tokens'),
    output_tokens: countOf('output_tokens'),
    reasoning_tokens: countOf('reasoning_tokens'),
  };
}

function zipCounts(a: Counts, b: Counts, join: (a: Count, b: Count) => Count): Counts {
  return mapCounts((field) => join(a[field], b[field]));
}

/** Unknown unless both are known. */
export function plus(a: Count, b: Count): Count {
  return a === null || b === null ? null : a + b;
}

/** Adds what is there: unknown only if both are. */
export function plusStated(a: Count, b: Count): Count {
  return a === null ? b : a + (b ?? 0);
}

export function larger(a: Count, b: Count): Count {
  return a === null ? b : Math.max(a, b ?? a);
}

export function beyond(whole: Count, part: Count): Count {
  return whole === null ? null : Math.max(0, whole - (part ?? 0));
}

export function addCounts(a: Counts, b: Counts): Counts {
  return zipCounts(a, b, plus);
}

export function sumCounts(all: readonly Counts[]): Counts {
  return all.reduce(addCounts, ZERO_COUNTS);
}

export function totalOf(items: readonly { counts: Counts }[]): Counts {
  // Unlike `sumCounts`, this makes no object for each item.
  const total = { ...ZERO_COUNTS };
  for (const { counts } of items) {
    total.input_tokens = plus(total.input_tokens, counts.input_tokens);
    total.cached_input_tokens = plus(total.cached_input_tokens, counts.cached_input_tokens);
    total.cache_write_input_tokens = plus(
      total.cache_write_input_tokens,
      counts.cache_write_input_tokens,
    );
    total.output_tokens = plus(total.output_tokens, counts.output_tokens);
    total.reasoning_tokens = plus(total.reasoning_tokens, counts.reasoning_tokens);
  }
  return total;
}

export function largerCounts(a: Counts, b: Counts): Counts {
  return zipCounts(a, b, larger);
}

/** What `whole` holds beyond `part`, never below zero. Test `fallsShort` to learn of a shortfall. */
export function countsBeyond(whole: Counts, part: Counts): Counts {
  return zipCounts(whole, part, beyond);
}

export function fallsShort(
  whole: Counts,
  part: Counts,
  fields: readonly CountField[] = COUNT_FIELDS,
): boolean {
  return fields.some((field) => (whole[field] ?? Infinity) < (part[field] ?? 0));
}

export function sameCounts(a: Counts, b: Counts): boolean {
  return COUNT_FIELDS.every((field) => Object.is(a[field], b[field]));
}

/** The same input and output, and the same details as far as both state them. */
export function countsAgree(a: Counts, b: Counts): boolean {
  return COUNT_FIELDS.every((field) => {
    const isDetail = field !== 'input_tokens' && field !== 'output_tokens';
    return Object.is(a[field], b[field]) || (isDetail && (a[field] === null || b[field] === null));
  });
}

/** True if no field states anything but zero. */
export function isBlank(counts: Counts): boolean {
  return COUNT_FIELDS.every((field) => (counts[field] ?? 0) === 0);
}

/** Cache reads and writes together. What is not stated counts as nothing. */
export function cacheOf(counts: Counts): number {
  return (counts.cached_input_tokens ?? 0) + (counts.cache_write_input_tokens ?? 0);
}

/** Stands in for the id of a call that has none. */
export function countsKey({ input_tokens, output_tokens }: Counts): string {
  return `${input_tokens} ${output_tokens}`;
}
