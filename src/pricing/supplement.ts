/** Published prices that the catalog lacks, each with its source. Drop one when the catalog has it. */
import type { Listing, Price } from './catalog.js';

const above200k = (base: number, price: number): Price => ({
  base,
  tiers: [{ start: 200_000, price }],
});

/** Prices that replace those of a listing, by its seller's id and its own. */
export const CORRECTIONS: Readonly<Record<string, Listing['prices']>> = {
  // https://platform.claude.com/docs/en/about-claude/pricing#long-context-pricing, as it read while
  // Sonnet 4 had a window of a million tokens. The cache's multipliers apply on top.
  'anthropic/claude-sonnet-4-0': {
    input_mtok: above200k(3, 6),
    cache_read_mtok: above200k(0.3, 0.6),
    cache_write_mtok: above200k(3.75, 7.5),
    cache_write_1h_mtok: above200k(6, 12),
    output_mtok: above200k(15, 22.5),
    web_searches_kcount: 10,
  },
};

/**
 * What every token costs, as a multiple of its list price, when inference is kept to one region.
 * By maker and region. https://platform.claude.com/docs/en/about-claude/pricing#data-residency-pricing
 */
export const REGION_FACTORS: ReadonlyMap<string, number> = new Map([['anthropic/us', 1.1]]);
/** By the same page, listings before Claude 4.6 cost the same in every region. */
export const SAME_IN_EVERY_REGION = /^claude-(?:[23]|[a-z]+-4-[015]$)/;

/**
 * Anthropic billed every refusal that came before any output until `freeSince`, and then none. From
 * `billedSince` it bills those of these categories. See the entries for both days in
 * https://platform.claude.com/docs/en/release-notes/overview
 */
export const EARLY_REFUSALS = {
  freeSince: Date.parse('2026-06-02'),
  billedSince: Date.parse('2026-09-24'),
  categories: ['bio', 'frontier_llm', 'reasoning_extraction'],
};

/**
 * These listings charge their search fee once for a grounded prompt, however many queries it made.
 * Later Gemini models charge for each query. https://ai.google.dev/gemini-api/docs/pricing
 */
export const ONE_SEARCH_FEE_PER_CALL = /^gemini-2\./;
