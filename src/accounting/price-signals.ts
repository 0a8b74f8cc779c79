/** What a trace says about the price of a call, beyond its model, time and token counts. */
export interface PriceSignals {
  /**
   * How many of the cache writes live for an hour; the rest live for five minutes. Zero is a
   * statement. If it is absent the lifetime is unknown, and so is a price that depends on it.
   */
  cacheWrite1hTokens?: number;
  /** Such as `fast`, `priority`, `flex` or `batch`. Absent for the standard tier; `mixed` for several. */
  tier?: string;
  /** Where the caller required inference to run, such as `us`. Absent if it could run anywhere. */
  region?: string;
  webSearches?: number;
  /** Searches of files that the provider hosts. */
  fileSearches?: number;
  /** How much of the input is audio. */
  audioInputTokens?: number;
  /**
   * The model declined before it wrote anything, which is billed only in some categories. This is
   * the category: `none` if the provider named none, or `unknown` if the trace does not keep it.
   */
  earlyRefusal?: string;
  /** What the provider said that it charged. A harness's own figure never goes here. */
  reportedCost?: { amount: number; currency: string };
}

/** Copies every signal, so that code which rebuilds an entry need not list them. */
export function copySignals<Target extends PriceSignals>(into: Target, from: PriceSignals): Target {
  into.cacheWrite1hTokens = from.cacheWrite1hTokens;
  into.tier = from.tier;
  into.region = from.region;
  into.webSearches = from.webSearches;
  into.fileSearches = from.fileSearches;
  into.audioInputTokens = from.audioInputTokens;
  into.earlyRefusal = from.earlyRefusal;
  into.reportedCost = from.reportedCost;
  return into;
}

/** Adds what another record of the same call states. Its counts can only have grown. */
export function mergeSignals(into: PriceSignals, from: PriceSignals): void {
  into.cacheWrite1hTokens = larger(into.cacheWrite1hTokens, from.cacheWrite1hTokens);
  into.tier ??= from.tier;
  into.region ??= from.region;
  into.webSearches = larger(into.webSearches, from.webSearches);
  into.fileSearches = larger(into.fileSearches, from.fileSearches);
  into.audioInputTokens = larger(into.audioInputTokens, from.audioInputTokens);
  into.earlyRefusal ??= from.earlyRefusal;
  into.reportedCost ??= from.reportedCost;
}

function larger(a: number | undefined, b: number | undefined): number | undefined {
  return a === undefined ? b : Math.max(a, b ?? a);
}
