import { beyond, countsBeyond, NO_COUNTS } from '../../accounting/counts.js';
import { CACHE_APART, type Entry } from '../../accounting/evidence.js';
import { getOrCreate, groupBy, unique } from '../../collections.js';
import type { ModelSum, Summary } from './facts.js';
import { wholeInput } from './messages.js';
import { BILLED_FIELDS, isShort, totalOf } from './summary.js';

/** Calls, and the part of a summary that counts them. */
interface Pool {
  calls: readonly Entry[];
  sums: readonly ModelSum[];
}

const CONTEXT_SUFFIX = /\[\w+\]$/;
const DATE_SUFFIX = /[-@]\d{8}$/;

/** What a summary holds beyond the calls that have lines: for each model, where names allow. */
export function remaindersOf(summary: Summary, calls: readonly Entry[]): Entry[] {
  const whole = { calls, sums: summary.models };
  const pools = poolByModel(whole);
  const remainders = pools.some(isPoolShort)
    ? [isPoolShort(whole) ? excessOfShortSummary(whole, summary) : remainderOf(whole, summary)]
    : pools.map((pool) => remainderOf(pool, summary));
  return remainders.filter(
    ({ counts, webSearches }) => webSearches || BILLED_FIELDS.some((it) => (counts[it] ?? 0) !== 0),
  );
}

/** Lines name the model that served, and a summary the one that was asked for. */
function poolByModel({ calls, sums }: Pool): Pool[] {
  const families = new Map<string | undefined, string | undefined>();
  const familyOf = ({ model }: { model?: string }): string | undefined =>
    getOrCreate(families, model, () => model?.replace(CONTEXT_SUFFIX, '').replace(DATE_SUFFIX, ''));
  const served = groupBy(calls, familyOf);
  const asked = groupBy(sums, familyOf);
  const pools = [...asked].map(([family, own]) => ({ sums: own, calls: served.get(family) ?? [] }));
  const strays = [...served].flatMap(([family, own]) => (asked.has(family) ? [] : own));
  if (strays.length === 0) return pools;
  const unmatched = pools.flatMap((pool) => (pool.calls.length === 0 ? pool.sums : []));
  return [...pools.filter((pool) => pool.calls.length > 0), { calls: strays, sums: unmatched }];
}

function isPoolShort({ calls, sums }: Pool): boolean {
  return isShort(totalOf(sums), totalOf(calls));
}

function remainderOf(pool: Pool, { file, line }: Summary): Entry {
  const { calls, sums } = pool;
  const excess = (key: 'cacheWrite1hTokens' | 'webSearches'): number | undefined => {
    const add = (sum: number, item: Entry | ModelSum): number => sum + (item[key] ?? 0);
    return beyond(sums.reduce(add, 0), calls.reduce(add, 0)) || undefined;
  };
  const tiers = unique(calls.map((call) => call.tier));
  return {
    kind: 'remainder',
    counts: countsBeyond(totalOf(sums), totalOf(calls)),
    convention: CACHE_APART,
    model: modelOf(pool),
    time: calls.at(-1)?.time,
    tier: tiers.length > 1 ? 'mixed' : tiers[0],
    cacheWrite1hTokens: excess('cacheWrite1hTokens'),
    webSearches: excess('webSearches'),
    file,
    line,
  };
}

/** A summary that lacks some of the calls still shows what was seen beyond them, on each side. */
function excessOfShortSummary(pool: Pool, { file, line }: Summary): Entry {
  const [summed, listed] = [totalOf(pool.sums), totalOf(pool.calls)];
  const counts = {
    ...NO_COUNTS,
    input_tokens: beyond(wholeInput(summed), wholeInput(listed)),
    output_tokens: beyond(summed.output_tokens, listed.output_tokens),
  };
  return { kind: 'remainder', counts, model: modelOf(pool), file, line };
}

function modelOf({ calls, sums }: Pool): string | undefined {
  const asked = unique(sums.map(({ model }) => model?.replace(CONTEXT_SUFFIX, '')));
  const names = calls.length > 0 ? unique(calls.map(({ model }) => model)) : asked;
  const families = unique(asked.map((name) => name?.replace(DATE_SUFFIX, '')));
  return names.length === 1 && families.length <= 1 ? names[0] : undefined;
}
