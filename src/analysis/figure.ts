import type { Dimension, Figures, UsageGap } from '../accounting/model-usage-schema.js';
import type { State } from '../accounting/tally.js';

/** One number as a view shows it: the total if it is known, else what was seen, with its state. */
export interface Figure {
  /** Null if nothing was seen. */
  value: number | null;
  state: State;
}

export function figureOf(figures: Figures, dimension: Dimension): Figure {
  const { known, observed } = valuesOf(figures, dimension);
  if (known !== null) return { value: known, state: 'exact' };
  // A count that some calls never state is a partial sum, as much as one with a loss.
  const lacksPart = figures.gaps.some(
    ({ dimensions, kind, code }) =>
      dimensions.includes(dimension) && kind !== 'blind_spot' && code !== 'model_unknown',
  );
  return { value: observed, state: lacksPart ? 'incomplete' : 'unverified' };
}

/** True for a cache count that no call states, as with OpenAI's cache writes. */
export function isNeverStated(figures: Figures, dimension: Dimension): boolean {
  const isUnstated = ({ code, dimensions }: UsageGap): boolean =>
    code === 'not_reported' && dimensions.includes(dimension);
  return valuesOf(figures, dimension).observed === null && figures.gaps.some(isUnstated);
}

export function valuesOf(
  figures: Figures,
  dimension: Dimension,
): { known: number | null; observed: number | null } {
  if (dimension !== 'estimated_cost' && dimension !== 'reported_cost') {
    return { known: figures[dimension], observed: figures.observed[dimension] };
  }
  const amount = figures.cost[dimension === 'estimated_cost' ? 'estimated' : 'reported'];
  return { known: amount.amount_nano_usd, observed: amount.observed_nano_usd };
}

/** The counts that every view shows, in order. */
export const TOKEN_COLUMNS = [
  { dimension: 'input_tokens', title: 'Input' },
  { dimension: 'cached_input_tokens', title: 'Cache read' },
  { dimension: 'cache_write_input_tokens', title: 'Cache write' },
  { dimension: 'output_tokens', title: 'Output' },
  { dimension: 'total_tokens', title: 'Total' },
] as const satisfies readonly { dimension: Dimension; title: string }[];
