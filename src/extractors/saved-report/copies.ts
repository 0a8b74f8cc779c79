/** Settles which of several saved copies of one run to believe. */
import { fallsShort, type Counts } from '../../accounting/counts.js';
import { STATES } from '../../accounting/tally.js';
import { compareText } from '../../collections.js';
import type { SavedRun } from './validate.js';

/**
 * A run can grow between two audits, so the copy that saw most comes first. Among copies that saw
 * the same, nothing tells which is later, and the one that claims least comes first.
 */
export function mostTrustedFirst(a: SavedRun, b: SavedRun): number {
  return (
    tokensSeen(b) - tokensSeen(a) ||
    STATES.indexOf(b.report.state) - STATES.indexOf(a.report.state) ||
    a.report.assumed.length - b.report.assumed.length ||
    compareText(a.usage.priceList ?? '', b.usage.priceList ?? '') ||
    b.usage.causes.length - a.usage.causes.length ||
    compareText(JSON.stringify(a.report), JSON.stringify(b.report))
  );
}

/** Whether `copy` is `latest`, or that run as it stood earlier or with some of its files absent. */
export function couldGrowInto(copy: SavedRun, latest: SavedRun): boolean {
  if (hasLess(latest.usage.observed, copy.usage.observed)) return false;
  if (tokensSeen(copy) === tokensSeen(latest) || copy.report.state === 'incomplete') return true;
  // A run that had lost nothing grows only by further calls.
  const [before, after] = [copy, latest].map(({ report }) => report.model_usage.observed.requests);
  return (before ?? -Infinity) < (after ?? Infinity);
}

function hasLess(a: Counts, b: Counts): boolean {
  return fallsShort(a, b, ['input_tokens', 'cached_input_tokens', 'output_tokens']);
}

function tokensSeen({ usage: { observed } }: SavedRun): number {
  return (observed.input_tokens ?? 0) + (observed.output_tokens ?? 0);
}
