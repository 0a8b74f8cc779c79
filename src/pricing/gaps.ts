import {
  defineGaps,
  type GapName,
  type GapDefinition,
  type GapReason,
} from '../accounting/gaps.js';
import { ONLY } from '../accounting/measures.js';

function unpriced(reason: GapReason, summary: string, remedy: string): GapDefinition {
  return { reason, kind: 'unreported', measures: ONLY.estimated_cost, summary, remedy };
}

const GIVE_PRICES =
  'Save the JSON that the finding shows, fill in its rates (USD for a million tokens), and pass it with --prices. One file can hold many entries.';

/** Why an entry has no estimate. None of them touches a token count. */
export const pricingGaps = defineGaps({
  model_not_in_catalog: unpriced('missing_usage', 'No price is known for a model.', GIVE_PRICES),
  tier_not_priced: unpriced(
    'missing_usage',
    "No price is known for a call's service tier or context length on its date.",
    GIVE_PRICES,
  ),
  rate_not_listed: unpriced(
    'missing_usage',
    "A model's price has no rate for something that a call used.",
    GIVE_PRICES,
  ),
  search_not_priced: unpriced(
    'missing_usage',
    'A call searched the web, and the catalog has no search fee for its model.',
    'A --prices file cannot state search fees, so go by tokens, or by the observed cost.',
  ),
  price_currency_or_unit_unsupported: unpriced(
    'missing_usage',
    'A model is priced in another currency than USD, or by something other than text tokens.',
    GIVE_PRICES,
  ),
  price_date_unknown: unpriced(
    'scope_unverified',
    "A model's price depends on the date, and neither the call nor its run states one.",
    GIVE_PRICES,
  ),
  tiered_price_unresolvable: unpriced(
    'scope_unverified',
    'A summary holds calls that are not itemised, and their price depends on their size or tier.',
    'Record each call with `fabric-usage meter`, or give one flat rate with --prices.',
  ),
  pricing_cache_unreported: unpriced(
    'missing_usage',
    'A cache count is not stated, and cached tokens have a price of their own.',
    'Record with `fabric-usage meter`, or give cache rates equal to the input rate with --prices.',
  ),
  pricing_usage_incomplete: unpriced(
    'missing_usage',
    'A call cannot be priced, because one of its counts is absent or impossible.',
    'See the other findings of its run, or look the call up with `fabric-usage calls`.',
  ),
  pricing_model_unnamed: unpriced(
    'scope_unverified',
    'Some tokens name no model, so they have no price.',
    'Audit a form that names models, or record with `fabric-usage meter`.',
  ),
});

export type PricingCode = GapName<typeof pricingGaps>;
