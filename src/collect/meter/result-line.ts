import { nullsTotal } from '../../accounting/gaps.js';
import { toModelUsage } from '../../accounting/model-usage.js';
import { stateOf } from '../../accounting/tally.js';
import type { Usage } from '../../accounting/usage.js';
import { unique } from '../../collections.js';
import { counted, digits } from '../../numbers.js';
import type { Metered, MeterOptions } from './meter.js';

/** The one line that the meter prints when the command has ended. */
export function resultLine(metered: Metered, { trace }: MeterOptions): string {
  const { run, out, stop, logFailure, links, missedCalls } = metered;
  const parts = [
    run.evidence.labels.note,
    totalOf(run.usage, missedCalls, stop?.reason === 'max_cost'),
    logFailure ?? `log in ${out}`,
    trace && links.length === 0 && '--trace showed no new run',
  ];
  return parts.filter(Boolean).join('; ');
}

function totalOf(usage: Usage, missedCalls: number, withCost: boolean): string {
  const { observed } = toModelUsage(usage);
  const cost = usage.observed.estimated_cost;
  const tokens = `${figure(observed.total_tokens)} tokens`;
  if (missedCalls > 0) {
    const missed = counted(missedCalls, 'call');
    return `incomplete: the harness's own trace has ${missed} that went around the meter, ${tokens} observed`;
  }
  const state = stateOf(usage.causes);
  if (state !== 'exact') {
    const codes = unique(usage.causes.filter(nullsTotal).map(({ code }) => code));
    return `${state}: total unknown (${codes.join(', ')}), ${tokens} observed`;
  }
  const sides = `${figure(observed.input_tokens)} in, ${figure(observed.output_tokens)} out`;
  const requests =
    observed.requests === null ? 'no requests' : counted(observed.requests, 'request');
  const dollars =
    withCost && cost != null ? `, estimated $${(cost / 1e9).toFixed(cost < 1e9 ? 4 : 2)}` : '';
  return `exact: ${tokens} (${sides}), ${requests}${dollars}`;
}

function figure(count: number | null): string {
  return count === null ? 'no' : digits(count);
}
