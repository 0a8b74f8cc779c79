import {
  addCounts,
  countsBeyond,
  fallsShort,
  readCount,
  sumCounts,
  type CountField,
  type Counts,
} from '../../accounting/counts.js';
import type { Place } from '../../accounting/gaps.js';
import { concatAll, groupBy } from '../../collections.js';
import { asNumber, asObject, isObject } from '../../json.js';
import type { ModelSum, StreamResult, Summary } from './facts.js';

/** The counts that every version writes. */
export const BILLED_FIELDS: readonly CountField[] = [
  'input_tokens',
  'cached_input_tokens',
  'cache_write_input_tokens',
  'output_tokens',
];

/** Reads a `modelUsage` map; undefined if it is absent or in an unknown shape. */
export function readSummary(modelUsage: unknown, place: Place): Summary | undefined {
  if (!isObject(modelUsage)) return undefined;
  let costUsd: number | undefined;
  const models = Object.entries(modelUsage).map(([model, value]): ModelSum => {
    const usage = asObject(value);
    const cost = asNumber(usage.costUSD);
    if (cost !== undefined) costUsd = (costUsd ?? 0) + cost;
    return {
      model,
      counts: {
        input_tokens: readCount(usage.inputTokens),
        cached_input_tokens: readCount(usage.cacheReadInputTokens),
        cache_write_input_tokens: readCount(usage.cacheCreationInputTokens),
        output_tokens: readCount(usage.outputTokens),
        reasoning_tokens: readCount(usage.thinkingTokens),
      },
      cacheWrite1hTokens: readCount(usage.cacheCreationEphemeral1hInputTokens) ?? 0,
      webSearches: readCount(usage.webSearchRequests) ?? 0,
    };
  });
  const isWhole = models.every(({ counts }) => BILLED_FIELDS.every((it) => counts[it] !== null));
  return isWhole ? { file: place.file, line: place.line, models, costUsd } : undefined;
}

export function totalOf(sums: readonly { counts: Counts }[]): Counts {
  return sumCounts(sums.map(({ counts }) => counts));
}

export function turnUsageOf(results: readonly StreamResult[]): Counts {
  return sumCounts(results.map(({ turnUsage }) => turnUsage));
}

export function isShort(whole: Counts, part: Counts): boolean {
  return fallsShort(whole, part, BILLED_FIELDS);
}

/** One summary for parts that do not overlap, placed at the last. */
export function addSummaries(summaries: readonly Summary[]): Summary | undefined {
  const last = summaries.at(-1);
  if (!last) return undefined;
  const byModel = groupBy(
    concatAll(summaries, ({ models }) => models),
    ({ model }) => model,
  );
  const costs = summaries.map(({ costUsd }) => costUsd).filter((cost) => cost !== undefined);
  return {
    ...last,
    models: [...byModel.values()].map((sums) => sums.reduce(addModelSums)),
    costUsd: costs.length > 0 ? costs.reduce((a, b) => a + b) : undefined,
  };
}

/** What a fork added to the summary that it started from; undefined if it did not start there. */
export function summaryBeyond(summary: Summary, baseline: Summary): Summary | undefined {
  const current = new Map(summary.models.map((sum) => [sum.model, sum]));
  for (const before of baseline.models) {
    const after = current.get(before.model);
    if (!after || isShort(after.counts, before.counts)) return undefined;
    current.set(before.model, {
      model: before.model,
      counts: countsBeyond(after.counts, before.counts),
      cacheWrite1hTokens: after.cacheWrite1hTokens - before.cacheWrite1hTokens,
      webSearches: after.webSearches - before.webSearches,
    });
  }
  const costUsd = summary.costUsd && summary.costUsd - (baseline.costUsd ?? 0);
  return { ...summary, models: [...current.values()], costUsd };
}

function addModelSums(a: ModelSum, b: ModelSum): ModelSum {
  return {
    model: a.model,
    counts: addCounts(a.counts, b.counts),
    cacheWrite1hTokens: a.cacheWrite1hTokens + b.cacheWrite1hTokens,
    webSearches: a.webSearches + b.webSearches,
  };
}
