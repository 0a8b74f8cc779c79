import type { Figures, ModelUsage } from '../accounting/model-usage-schema.js';
import { fromModelUsage, toModelUsage } from '../accounting/model-usage.js';
import { unnamedShareOf } from '../accounting/usage.js';
import { figureOf, largestFirst } from './figure.js';
import { UNKNOWN_KEY } from './group.js';

export type ModelRow = Figures & { model: string };

/** Each model, largest first, and then the tokens that name none, so that the rows add up. */
export function modelRows(usage: ModelUsage): ModelRow[] {
  const rows: ModelRow[] = (usage.models ?? []).toSorted((a, b) =>
    largestFirst(figureOf(a, 'total_tokens'), figureOf(b, 'total_tokens')),
  );
  const unnamed = unnamedShareOf(fromModelUsage(usage));
  return unnamed ? [...rows, { model: UNKNOWN_KEY, ...toModelUsage(unnamed) }] : rows;
}

/** The model that was seen to use the most tokens. */
export function mainModelOf({ models = [] }: ModelUsage): string {
  const size = ({ observed }: Figures): number =>
    (observed.input_tokens ?? 0) + (observed.output_tokens ?? 0);
  return models.toSorted((a, b) => size(b) - size(a))[0]?.model ?? UNKNOWN_KEY;
}
