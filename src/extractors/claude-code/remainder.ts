import { beyond, countsBeyond, NO_COUNTS, type Counts } from '../../accounting/counts.js';
import { CACHE_APART, type Entry } from '../../accounting/evidence.js';
import { concatAll, getOrCreate, groupBy } from '../../collections.js';
import type { ModelSum, Summary } from './facts.js';
import { wholeInput } from './messages.js';
import { BILLED_FIELDS, isShort, totalOf } from './summary.js';

/** Calls, and the part of a summary that counts them. */
interface Pool {
  calls: readonly Entry[];
  sums: readonly ModelSum[];
  listed: Counts;
  summed: Counts;
}

const CONTEXT_SUFFIX = /\[\w+\]$/;
const DATE_SUFFIX = /[-@]\d{8}$/;

const families = new Map<string, string>();

/** What a summary holds beyond the calls that have lines: for each model, where names allow. */
export function remaindersOf(summary: Summary, calls: readonly Entry[]): Entry[] {
  const pools = poolByModel(calls, summary.models);
  const remainders = pools.some(isPoolShort)
    ? [remainderOfWhole(calls, summary)]
    : pools.map((pool) => remainderOf(pool, summary));
  return remainders.filter(
    ({ counts, webSearches }) => webSearches || BILLED_FIELDS.some((it) => (counts[it] ?? 0) !== 0),
  );
}

/** Lines name the model that served, and a summary the one that was asked for. */
function poolByModel(calls: Pool['calls'], sums: Pool['sums']): Pool[] {
  const served = groupBy(calls, familyOf);
  const asked = groupBy(sums, familyOf);
  const pools = Array.from(asked, ([family, own]) => poolOf(served.get(family) ?? [], own));
  const strays = concatAll(served, ([family, own]) => (asked.has(family) ? [] : own));
  if (strays.length === 0) return pools;
  const unmatched = pools.flatMap((pool) => (pool.calls.length === 0 ? pool.sums : []));
  return [...pools.filter((pool) => pool.calls.length > 0), poolOf(strays, unmatched)];
}

function familyOf({ model }: { model?: string }): string | undefined {
  if (model === undefined) return undefined;
  return getOrCreate(families, model, () =>
    model.replace(CONTEXT_SUFFIX, '').replace(DATE_SUFFIX, ''),
  );
}

function poolOf(calls: Pool['calls'], sums: Pool['sums']): Pool {
  return { calls, sums, listed: totalOf(calls), summed: totalOf(sums) };
}

function isPoolShort({ listed, summed }: Pool): boolean {
  return isShort(summed, listed);
}

function remainderOf(pool: Pool, { file, line }: Summary): Entry {
  const { calls, sums } = pool;
  const excess = (key: 'cacheWrite1hTokens' | 'webSearches'): number | undefined => {
    const add = (sum: number, item: Entry | ModelSum): number => sum + (item[key] ?? 0);
    return beyond(sums.reduce(add, 0), calls.reduce(add, 0)) || undefined;
  };
  const tiers = calls.map((call) => call.tier);
  return {
    kind: 'remainder',
    counts: countsBeyond(pool.summed, pool.listed),
    convention: CACHE_APART,
    model: modelOf(pool),
    time: calls.at(-1)?.time,
    tier: areAllSame(tiers) ? tiers[0] : 'mixed',
    cacheWrite1hTokens: excess('cacheWrite1hTokens'),
    webSearches: excess('webSearches'),
    file,
    line,
  };
}

function remainderOfWhole(calls: Pool['calls'], summary: Summary): Entry {
  const whole = poolOf(calls, summary.models);
  return isPoolShort(whole) ? excessOfShortSummary(whole, summary) : remainderOf(whole, summary);
}

/** A summary that lacks some of the calls still shows what was seen beyond them, on each side. */
function excessOfShortSummary(pool: Pool, { file, line }: Summary): Entry {
  const { summed, listed } = pool;
  const counts = {
    ...NO_COUNTS,
    input_tokens: beyond(wholeInput(summed), wholeInput(listed)),
    output_tokens: beyond(summed.output_tokens, listed.output_tokens),
  };
  return { kind: 'remainder', counts, model: modelOf(pool), file, line };
}

function modelOf({ calls, sums }: Pool): string | undefined {
  const names = calls.length > 0 ? calls.map(({ model }) => model) : sums.map(askedNameOf);
  return areAllSame(names) && areAllSame(sums.map(familyOf)) ? names[0] : undefined;
}

function askedNameOf({ model }: ModelSum): string | undefined {
  return model?.replace(CONTEXT_SUFFIX, '');
}

function areAllSame(names: readonly (string | undefined)[]): boolean {
  return names.every((name) => name === names[0]);
}
