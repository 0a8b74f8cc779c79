import type { RunEvidence } from '../accounting/evidence.js';
import type { Figures, ModelUsage } from '../accounting/model-usage-schema.js';
import { fromModelUsage, toModelUsage } from '../accounting/model-usage.js';
import { unnamedShareOf } from '../accounting/usage.js';
import { rankedBy } from '../collections.js';
import { readingOf } from './figure.js';
import { UNKNOWN_KEY } from './group.js';

export type ModelRow = Figures & { model: string };

/** Each model, largest first, and then the tokens that name none, so that the rows add up. */
export function modelRows(usage: ModelUsage): ModelRow[] {
  const rows: ModelRow[] = rankedBy(usage.models ?? [], (figures) => {
    const { known, observed, state } = readingOf(figures, 'total_tokens');
    // An incomplete figure could be the largest of all, so it never ranks below another.
    return [state === 'incomplete', known ?? observed ?? 0];
  });
  const unnamed = unnamedShareOf(fromModelUsage(usage));
  return unnamed ? [...rows, { model: UNKNOWN_KEY, ...toModelUsage(unnamed) }] : rows;
}

/** The model that was seen to use the most tokens. */
export function mainModelOf({ models = [] }: ModelUsage): string {
  const size = ({ observed }: Figures): number =>
    (observed.input_tokens ?? 0) + (observed.output_tokens ?? 0);
  return models.toSorted((a, b) => size(b) - size(a))[0]?.model ?? UNKNOWN_KEY;
}

/**
 * Adds the models that probably used the tokens which name none, such as the one that a session was
 * started with. It holds `UNKNOWN_KEY` too if some of those tokens have no such hint.
 */
export function addLikelyModels(
  names: Set<string>,
  { entries, reduced }: RunEvidence,
): Set<string> {
  for (const { model, likelyModel } of entries) {
    if (model === undefined) names.add(likelyModel ?? UNKNOWN_KEY);
  }
  return reduced?.some(({ usage }) => unnamedShareOf(usage)) ? names.add(UNKNOWN_KEY) : names;
}

/** The one model that probably used all of these tokens, if there is one. */
export function onlyLikelyModel([first, second]: Iterable<string>): string | undefined {
  return second === undefined && first !== UNKNOWN_KEY ? first : undefined;
}
