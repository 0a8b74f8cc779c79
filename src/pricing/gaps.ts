import {
  defineGaps,
  type GapDefinition,
  type GapName,
  type GapReason,
} from '../accounting/gaps.js';
import { ONLY } from '../accounting/measures.js';

function unpriced(
  reason: GapReason,
  title: string,
  summary: string,
  remedy: string,
): GapDefinition {
  return { reason, kind: 'unreported', measures: ONLY.estimated_cost, title, summary, remedy };
}

const FILL_IN =
  'Save the JSON that the finding shows, fill in its rates (USD for a million tokens), and pass it with --prices.';

/** Why an entry has no estimate. None of them touches a token count. */
export const pricingGaps = defineGaps({
  model_not_in_catalog: unpriced(
    'missing_usage',
    'A model has no known price',
    'No price is known for a model.',
    `${FILL_IN} For a new model, --prices also takes the latest data.json of genai-prices.`,
  ),
  rate_not_listed: unpriced(
    'missing_usage',
    "A call's rate is not listed",
    "A model's price has no rate for a call's tier, region or length, or for something that it used.",
    FILL_IN,
  ),
  price_ambiguous: unpriced(
    'scope_unverified',
    'Several prices could apply',
    'Several prices could apply, and the trace does not show which one did.',
    'Record each call with `fabric-usage meter`, or give one flat rate with --prices.',
  ),
  pricing_cache_unreported: unpriced(
    'missing_usage',
    'The price needs a cache count',
    'A cache count or the lifetime of cache writes is not stated, and the price depends on it.',
    'Record with `fabric-usage meter`, or give rates that do not depend on it with --prices.',
  ),
  pricing_usage_incomplete: unpriced(
    'missing_usage',
    'The price needs a missing count',
    'A call cannot be priced, because its model or one of its counts is absent or impossible.',
    'See the other findings of its run, or look the call up with `fabric-usage calls`.',
  ),
});

/** One particular reason for an unknown price. Its `what` goes into the gap's detail. */
export interface Doubt {
  code: GapName<typeof pricingGaps>;
  what: string;
  /** An entry in a --prices file would settle it, so the detail shows one to fill in. */
  showsEntry: boolean;
}

const fixedByPrices = (code: Doubt['code'], what: string): Doubt => ({
  code,
  what,
  showsEntry: true,
});
const notFixedByPrices = (code: Doubt['code'], what: string): Doubt => ({
  code,
  what,
  showsEntry: false,
});

export const DOUBTS = {
  unlisted: fixedByPrices('model_not_in_catalog', 'not listed'),
  local: fixedByPrices(
    'model_not_in_catalog',
    'a local provider has no list price (a rate may be 0)',
  ),
  unit: fixedByPrices('rate_not_listed', 'not priced in USD for text tokens'),
  tier: fixedByPrices('rate_not_listed', 'no price in this service tier on that date'),
  length: fixedByPrices('rate_not_listed', 'no price for a call of this length'),
  rate: fixedByPrices('rate_not_listed', 'no rate for a kind of token that a call used'),
  audio: fixedByPrices('rate_not_listed', 'audio input has a price of its own'),
  region: notFixedByPrices('rate_not_listed', 'no price in this region'),
  search: notFixedByPrices('rate_not_listed', 'no fee is listed for its searches'),
  date: fixedByPrices('price_ambiguous', 'the price depends on the date, and the trace has none'),
  lengths: fixedByPrices(
    'price_ambiguous',
    "the price depends on each call's length, which a summary hides",
  ),
  change: fixedByPrices(
    'price_ambiguous',
    'the price changed while the calls of a summary were made',
  ),
  tiers: notFixedByPrices(
    'price_ambiguous',
    'a summary may hold calls of several tiers or regions',
  ),
  refusal: notFixedByPrices(
    'price_ambiguous',
    'a refusal is billed by its category, which is not stated',
  ),
  cacheCount: fixedByPrices('pricing_cache_unreported', 'a cache count is not stated'),
  lifetime: fixedByPrices('pricing_cache_unreported', 'the lifetime of cache writes is not stated'),
  counts: notFixedByPrices('pricing_usage_incomplete', 'a count is absent or impossible'),
  unnamed: notFixedByPrices('pricing_usage_incomplete', 'some tokens name no model'),
} as const;
