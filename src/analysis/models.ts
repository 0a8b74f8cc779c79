import type { Figures, ModelUsage } from '../accounting/model-usage-schema.js';
import { fromModelUsage, toModelUsage } from '../accounting/model-usage.js';
import { shareOf } from '../accounting/usage.js';
import { UNKNOWN_KEY } from './group.js';

export type ModelRow = Figures & { model: string };

/** Each model, largest first, and then the tokens that name none, so that the rows add up. */
export function modelRows(usage: ModelUsage): ModelRow[] {
  const size = ({ observed }: Figures): number =>
    (observed.input_tokens ?? 0) + (observed.output_tokens ?? 0);
  const rows: ModelRow[] = (usage.models ?? []).toSorted((a, b) => size(b) - size(a));
  const unnamed = shareOf(fromModelUsage(usage), undefined);
  return unnamed ? [...rows, { model: UNKNOWN_KEY, ...toModelUsage(unnamed) }] : rows;
}
