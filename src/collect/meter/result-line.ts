import { nullsTotal } from '../../accounting/gaps.js';
import { toModelUsage } from '../../accounting/model-usage.js';
import { stateOf } from '../../accounting/tally.js';
import type { Metered, MeterOptions } from './meter.js';

export function resultLine({ usage, linked }: Metered, { out, trace }: MeterOptions): string {
  const state = stateOf(usage.causes);
  const { total_tokens, input_tokens, output_tokens, requests } = toModelUsage(usage).observed;
  const figure = (count: number | null): string => count?.toLocaleString('en-US') ?? 'no';
  const codes = usage.causes.filter(nullsTotal).map(({ code }) => code);
  const verdict =
    state === 'exact'
      ? `${figure(total_tokens)} tokens (${figure(input_tokens)} in, ${figure(output_tokens)} out), ` +
        `${figure(requests)} request${requests === 1 ? '' : 's'}`
      : `total unknown (${codes.join(', ')}), ${figure(total_tokens)} tokens observed`;
  const warning = trace && linked === 0 ? '; --trace showed no new run' : '';
  return `${state}: ${verdict}; log in ${out}${warning}`;
}
